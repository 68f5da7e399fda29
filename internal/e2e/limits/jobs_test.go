package limits

import (
	"fmt"
	"net/http"

	"bulkhead/internal/e2e"
)

func (x *trial) addJob(fields object) string {
	for key, value := range (object{"schedule": "in 52 weeks", "prompt": "a"}) {
		if fields[key] == nil {
			fields[key] = value
		}
	}
	return x.post(x.path("jobs"), fields)
}

func job(name string, most int, says, field string, value func(n int) string) limit {
	return limit{name: "cron: " + name, at: most, says: says, held: at("jobs"), try: func(x *trial, n int) (string, string) {
		return value(n), x.addJob(object{field: value(n)})
	}}
}

// asMember has a row's requests made with one chat token.
func asMember(l limit) limit {
	try := l.try
	l.try = func(x *trial, n int) (string, string) {
		if x.subject == "" {
			member, _ := x.Issue("chat", x.profile)
			x.subject = member.Token
		}
		admin := x.Client
		x.Client = admin.As(x.subject)
		defer func() { x.Client = admin }()
		return try(x, n)
	}
	return l
}

func jobs(name string, most int) limit {
	return limit{name: "cron: " + name, at: most, says: name, held: at("jobs"), heavy: most > 100, try: func(x *trial, n int) (string, string) {
		return x.fill(n, func(name string) string { return x.addJob(object{"name": name}) })
	}}
}

func jobLimits() []limit {
	often := job("a member's interval", 300, "every 5m", "schedule", func(n int) string { return fmt.Sprintf("every %ds", n) })
	often.past = 299
	return []limit{
		job("a prompt", 64*kib, "64 KiB", "prompt", letters),
		job("a name", 100, "100 characters", "name", wide),
		job("a schedule", 200, "200", "schedule", func(n int) string { return spaced("0 0 1 1", n-1) + "*" }),
		job("a timeout", 24*3600, "24h", "timeout", func(n int) string { return fmt.Sprint(n, "s") }),
		asMember(job("a member's timeout", 1800, "30m", "timeout", func(n int) string { return fmt.Sprint(n, "s") })),
		asMember(often),
		asMember(jobs("limits.jobs_per_person", 20)),
		jobs("limits.jobs", 1000),
		{name: "cron: skills", at: 10, says: "10 skills", held: at("jobs"), try: func(x *trial, n int) (string, string) {
			x.fill(n, func(name string) string { return x.putSkill(name, object{}) })
			return numbered(n), x.addJob(object{"skills": names(n)})
		}},
		{name: "cron: times of a schedule", at: 1000, says: "1000", try: func(x *trial, n int) (string, string) {
			r := x.Do(http.MethodGet, fmt.Sprint("/api/v1/schedule?spec=@daily&count=", n), nil)
			if got := len(e2e.Decode[struct{ Times []string }](r).Times); r.Status == http.StatusOK && got != n {
				x.Errorf("got %d times", got)
			}
			return "", x.refusalOf(r)
		}},
	}
}
