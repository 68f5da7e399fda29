package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"bulkhead/api/internal/param"
	"bulkhead/internal/cron"
	"bulkhead/internal/cron/schedule"
	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
)

type createJobInput struct {
	param.InProfile
	Body cron.JobFields
}

type updateJobInput struct {
	param.OfJob
	Body cron.JobFields
}

type jobList struct {
	Items    []*cron.Job `json:"items" nullable:"false"`
	Next     *string     `json:"next" doc:"Pass it as cursor for the next page; null on the last"`
	Timezone string      `json:"timezone" doc:"The profile's, which a job without its own follows"`
}

type listJobRunsInput struct {
	param.OfJob
	param.Paging
}

type jobRunInput struct {
	param.OfJob
	Run string `path:"run"`
}

type scheduleQuery struct {
	Spec     string `query:"spec" doc:"A schedule, as a job takes it"`
	Timezone string `query:"timezone" default:"UTC"`
	After    string `query:"after" doc:"The time to count from, in RFC 3339; now by default"`
	Count    int    `query:"count" minimum:"1" maximum:"1000" default:"3"`
}

type scheduleTimes struct {
	Times    []time.Time `json:"times" nullable:"false"`
	Timezone string      `json:"timezone"`
}

// handleAtDesk adds a route that works on the caller's jobs.
func handleAtDesk[In, Out any](s *Server, r route, handler func(context.Context, *cron.Desk, *In) (*Out, error)) {
	handle(s, r, func(ctx context.Context, in *In) (*Out, error) {
		desk, err := s.options.Jobs.Desk(ctx)
		if err != nil {
			return nil, err
		}
		return handler(ctx, desk, in)
	})
}

func (s *Server) addJobs() {
	const jobs, job = profilePath + "/jobs", profilePath + "/jobs/{id}"
	handleAtDesk(s, route{method: http.MethodPost, path: jobs, summary: "Schedule a job", status: http.StatusCreated, rule: forTalkers("job.create").audited().atHolder()},
		func(ctx context.Context, desk *cron.Desk, in *createJobInput) (*answer[*cron.Job], error) {
			created, err := desk.Create(ctx, in.Body)
			if err == nil {
				callOf(ctx).entry.Target = created.ID
			}
			return reply(created, err)
		})
	handleAtDesk(s, route{method: http.MethodGet, path: jobs, summary: "List the jobs; a chat token gets only its own", rule: forTalkers("job.list")},
		func(ctx context.Context, desk *cron.Desk, in *profileList) (*answer[jobList], error) {
			found, err := desk.List(ctx, in.From(), in.Limit+1)
			listed := pageOf(found, in.Limit, func(job *cron.Job) string { return job.ID })
			return reply(jobList{Items: listed.Items, Next: listed.Next, Timezone: desk.Timezone()}, err)
		})
	handleAtDesk(s, route{method: http.MethodGet, path: job, summary: "Get a job with its next times and last run", rule: forTalkers("job.get")}, onJob((*cron.Desk).Get))
	handleAtDesk(s, route{method: http.MethodPatch, path: job, summary: "Change the given fields of a job", rule: forTalkers("job.update").audited().atHolder()},
		func(ctx context.Context, desk *cron.Desk, in *updateJobInput) (*answer[*cron.Job], error) {
			return reply(desk.Update(ctx, in.ID, in.Body))
		})
	handleAtDesk(s, route{method: http.MethodDelete, path: job, summary: "Delete a job with its runs", rule: forTalkers("job.remove").audited().atHolder()},
		func(ctx context.Context, desk *cron.Desk, in *param.OfJob) (*none, error) {
			_, err := desk.Remove(ctx, in.ID)
			return nil, err
		})
	handleAtDesk(s, route{method: http.MethodPost, path: job + "/pause", summary: "Pause a job", rule: forTalkers("job.pause").audited().atHolder()}, onJob((*cron.Desk).Pause))
	handleAtDesk(s, route{method: http.MethodPost, path: job + "/resume", summary: "Resume a job from its next time", rule: forTalkers("job.resume").audited().atHolder()}, onJob((*cron.Desk).Resume))
	handleAtDesk(s, route{method: http.MethodPost, path: job + "/run", summary: "Start a run of a job now", status: http.StatusAccepted, rule: forTalkers("job.run").audited().atHolder()},
		onJob((*cron.Desk).Start))
	handleAtDesk(s, route{method: http.MethodGet, path: job + "/runs", summary: "List a job's runs, the newest first", rule: forTalkers("job.runs")},
		func(ctx context.Context, desk *cron.Desk, in *listJobRunsInput) (*answer[page[cron.JobRun]], error) {
			below, err := in.FromSeq()
			if err != nil {
				return nil, err
			}
			found, err := desk.Runs(ctx, in.ID, below, in.Limit+1)
			return reply(pageOf(found, in.Limit, func(run cron.JobRun) string { return seqCursor(run.Seq) }), err)
		})
	handleAtDesk(s, route{method: http.MethodGet, path: job + "/runs/{run}", summary: "Get one run of a job", rule: forTalkers("job.get_run")},
		func(ctx context.Context, desk *cron.Desk, in *jobRunInput) (*answer[*cron.JobRun], error) {
			return reply(desk.GetRun(ctx, in.ID, in.Run))
		})
	handle(s, route{method: http.MethodGet, path: "/api/v1/schedule", summary: "Show when a schedule would fire",
		rule: allow("schedule.preview", tokens.Viewer, tokens.Owner, tokens.Chat)}, previewSchedule)
}

func onJob[Out any](act func(*cron.Desk, context.Context, string) (Out, error)) func(context.Context, *cron.Desk, *param.OfJob) (*answer[Out], error) {
	return func(ctx context.Context, desk *cron.Desk, in *param.OfJob) (*answer[Out], error) {
		return reply(act(desk, ctx, in.ID))
	}
}

func previewSchedule(_ context.Context, in *scheduleQuery) (*answer[scheduleTimes], error) {
	zone, err := schedule.Zone(in.Timezone)
	if err != nil {
		return nil, err
	}
	after := time.Now().Truncate(time.Second)
	if in.After != "" {
		// A plus sign that was not escaped arrives as a space.
		if after, err = time.Parse(time.RFC3339, strings.ReplaceAll(in.After, " ", "+")); err != nil || after.Year() < 1970 {
			return nil, fault.New(fault.Invalid, "invalid_time", "after must be a time since 1970 in RFC 3339, such as 2030-06-01T09:00:00Z")
		}
	}
	parsed, err := schedule.New(in.Spec, zone, after)
	if err != nil {
		return nil, err
	}
	return reply(scheduleTimes{Times: parsed.Times(after, in.Count), Timezone: zone.String()}, nil)
}
