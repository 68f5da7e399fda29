package api

import (
	"context"
	"net/http"
	"time"

	"bulkhead/api/internal/param"
	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

// Diagnosis is one finding of the doctor.
type Diagnosis struct {
	Check    string   `json:"check" doc:"What was looked at, such as database, sandbox or model"`
	Level    string   `json:"level" enum:"ok,warning,failure"`
	Detail   string   `json:"detail"`
	Fix      string   `json:"fix,omitempty" doc:"What to do; every warning and failure has one"`
	Profiles []string `json:"profiles,omitempty" doc:"Those that it is true of"`
}

// The levels of a Diagnosis.
const (
	Sound   = "ok"
	Warning = "warning"
	Failure = "failure"
)

// The time that one check may take.
const (
	DefaultCheckTimeout = 20 * time.Second
	MaxCheckTimeout     = time.Minute
)

// DoctorOptions are the checks, each of which gets the timeout.
type DoctorOptions struct {
	// Server checks what profiles share, for the named ones or else for all.
	Server func(ctx context.Context, names []string, timeout time.Duration) []Diagnosis
	// Profile checks ctx's profile.
	Profile func(ctx context.Context, timeout time.Duration) ([]Diagnosis, error)
}

type serverDoctorInput struct {
	Profiles []string `query:"profiles" doc:"Try only the sandboxes and browsers that these need"`
	Timeout  string   `query:"timeout" doc:"Of each check: 1s to 1m, and 20s if it is not given"`
}

type profileDoctorInput struct {
	param.InProfile
	Timeout string `query:"timeout" doc:"Of each check: 1s to 1m, and 20s if it is not given"`
}

func (s *Server) addDoctor() {
	handle(s, route{method: http.MethodGet, path: "/api/v1/doctor", summary: "Check the database, keys, nodes, sandbox and Chromium", rule: allow("doctor.server")},
		func(ctx context.Context, in *serverDoctorInput) (*answer[page[Diagnosis]], error) {
			timeout, err := checkTimeout(in.Timeout)
			if err != nil {
				return nil, err
			}
			found := s.options.Doctor.Server(ctx, in.Profiles, timeout)
			return reply(onePage(found), nil)
		})
	handle(s, route{method: http.MethodPost, path: profilePath + "/doctor", summary: "Check a profile's settings and secrets, and try its services with real calls",
		rule: forOwners("doctor.profile").atHolder()},
		func(ctx context.Context, in *profileDoctorInput) (*answer[page[Diagnosis]], error) {
			timeout, err := checkTimeout(in.Timeout)
			if err != nil {
				return nil, err
			}
			found, err := s.options.Doctor.Profile(ctx, timeout)
			return reply(onePage(found), err)
		})
}

func checkTimeout(text string) (time.Duration, error) {
	given := profiles.Duration(DefaultCheckTimeout)
	if text != "" && given.UnmarshalText([]byte(text)) != nil || time.Duration(given) < time.Second || time.Duration(given) > MaxCheckTimeout {
		return 0, fault.New(fault.Invalid, "invalid_request", "timeout is a duration from 1s to 1m")
	}
	return time.Duration(given), nil
}
