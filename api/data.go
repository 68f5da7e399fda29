package api

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"bulkhead/api/internal/param"
	"bulkhead/internal/backup"
	"bulkhead/internal/fault"
	"bulkhead/secrets"
)

const stallLimit = time.Minute // for each piece of an archive, which has no limit as a whole

// DataOptions are what backups and exports need.
type DataOptions struct{ Keeper *backup.Keeper }

func (s *Server) addData() {
	keeper, turn := s.options.Data.Keeper, make(chan struct{}, 1)
	// One at a time, since each keeps a connection to the database for long.
	stream := func(w http.ResponseWriter, r *http.Request, write func(out io.Writer) error) error {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-r.Context().Done():
			return r.Context().Err()
		}
		out := &archiveBody{w: w}
		err := write(out)
		var deadline time.Time
		if err != nil && out.begun { // so that the client sees a broken answer, and not a short one
			deadline = time.Unix(1, 0)
		}
		_ = http.NewResponseController(w).SetWriteDeadline(deadline)
		return err
	}
	s.handleRaw(route{method: http.MethodGet, path: "/api/v1/backup", summary: "Download a backup of the database and the workspaces, without the master key",
		rule: allow("backup.create").audited()},
		func(w http.ResponseWriter, r *http.Request) error {
			return stream(w, r, func(out io.Writer) error { return backup.Write(r.Context(), out, keeper.DB, keeper.Workspaces) })
		})
	s.handleRaw(route{method: http.MethodGet, path: profilePath + "/export", summary: "Download one profile; takes without_secrets, and the header Bulkhead-Passphrase",
		rule: allow("profile.export").audited()},
		func(w http.ResponseWriter, r *http.Request) error {
			info, err := s.options.Registry.Get(pathParam(r, "p"))
			if err != nil {
				return err
			}
			options, err := archiveOptions(r, "without_secrets")
			if err != nil {
				return err
			}
			return stream(w, r, func(out io.Writer) error { return keeper.Export(r.Context(), out, info, options.Protection) })
		})
	s.handleRaw(route{method: http.MethodPost, path: "/api/v1/import", status: http.StatusCreated,
		summary: "Add a paused copy of a profile from an export or a backup; takes profile, as, keep_grants, without_secrets, and the header Bulkhead-Passphrase",
		rule:    allow("profile.import").audited()}, s.importProfile)
	handle(s, route{method: http.MethodPost, path: profilePath + "/erase", summary: "Delete a profile, and its traces on boards, in the audit log and in the database's files",
		rule: allow(backup.EraseAction).audited().atHolder()},
		func(_ context.Context, in *param.InProfile) (*none, error) {
			return nil, keeper.Erase(s.root, in.Profile) // it goes on if the client leaves
		})
}

func (s *Server) importProfile(w http.ResponseWriter, r *http.Request) error {
	options, err := archiveOptions(r, "profile", "as", "keep_grants", "without_secrets")
	if err != nil {
		return err
	}
	imported, err := s.options.Data.Keeper.Import(r.Context(), s.root, &archiveBody{w: w, in: r.Body}, options)
	if err != nil {
		return err
	}
	entry := &callOf(r.Context()).entry
	entry.Profile, entry.ProfileID = imported.Name, imported.ID
	s.options.Node.Settle(r.Context())
	writeJSON(w, http.StatusCreated, imported)
	return nil
}

func archiveOptions(r *http.Request, known ...string) (options backup.ImportOptions, err error) {
	query := r.URL.Query()
	options.Profile, options.As, options.Passphrase = query.Get("profile"), query.Get("as"), secrets.NewValue(r.Header.Get("Bulkhead-Passphrase"))
	switches := map[string]*bool{"without_secrets": &options.Without, "keep_grants": &options.KeepGrants}
	for name := range query {
		if !slices.Contains(known, name) {
			return options, fault.New(fault.Invalid, "invalid_request", "the query has an unknown parameter; this route takes %v", known)
		}
		if on := switches[name]; on != nil {
			if *on, err = strconv.ParseBool(query.Get(name)); err != nil {
				return options, fault.New(fault.Invalid, "invalid_request", "%s is true or false", name)
			}
		}
	}
	return options, nil
}

// archiveBody gives up on a client that stalls.
type archiveBody struct {
	w     http.ResponseWriter
	in    io.Reader
	begun bool
}

func (b *archiveBody) Write(p []byte) (int, error) {
	if !b.begun {
		b.begun = true
		b.w.Header().Set("Content-Type", "application/gzip")
	}
	_ = http.NewResponseController(b.w).SetWriteDeadline(time.Now().Add(stallLimit))
	return b.w.Write(p)
}

func (b *archiveBody) Read(p []byte) (int, error) {
	control := http.NewResponseController(b.w)
	_ = control.SetReadDeadline(time.Now().Add(stallLimit))
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	return b.in.Read(p)
}
