package limits

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

type object = map[string]any

// rig is the server, and the model that its profiles may use.
type rig struct {
	server *e2e.Server
	model  *model.Server
	next   atomic.Pointer[model.Answer] // to the next request
	last   atomic.Pointer[model.Request]
	trials int
	gone   bool
}

func newRig(t *testing.T) *rig {
	r := &rig{server: e2e.New(t, "").Start()}
	capMemory(t, r.server.PID())
	r.model = model.Start(t, func(request model.Request) model.Answer {
		r.last.Store(&request)
		if answer := r.next.Swap(nil); answer != nil {
			return *answer
		}
		return model.Answer{Text: "done"}
	})
	r.server.PutProfile("witness", echo)
	return r
}

// trial is one row's test, with a profile of its own.
type trial struct {
	*testing.T
	*rig
	*e2e.Client
	profile string
	bot     *telegram.Bot
	added   int    // by fill
	subject string // what the row has made to work on, such as a task's path
	calls   int    // of tools
	folder  string // the owners', once it is known
}

// A profile's settings start with echo, or with nothing for the rig's model.
const echo = "model: {provider: echo, context_window: 100000000}\n"

func (r *rig) run(t *testing.T, settings string, test func(*trial)) {
	r.trials++
	x := &trial{T: t, rig: r, Client: e2e.NewClient(t, r.server.URL, e2e.AdminToken), profile: fmt.Sprint("p", r.trials)}
	defer x.checkServer()
	x.configure(settings)
	test(x)
}

func (x *trial) configure(settings string) {
	if !strings.HasPrefix(settings, "model:") {
		settings = "model: {provider: openai-compatible, name: test, context_window: 100000000, base_url: " + x.model.URL + "}\n" + settings
	}
	x.PutProfile(x.profile, settings)
}

// checkServer sees that another profile is still served, within the cap.
func (x *trial) checkServer() {
	x.gone = true
	if reply := x.Ask("witness", x.profile, "still there"); !strings.Contains(reply, "still there") {
		x.Errorf("afterwards, another profile answers %q", reply)
	}
	x.gone = false
	x.Do(http.MethodDelete, x.path(), nil).Want(http.StatusNoContent)
	resident, mapped := x.peakMemory()
	x.Logf("so far: a peak of %d MiB resident, %d MiB mapped, %s of CPU time", resident/mib, mapped/mib, x.cpuTime())
	if max(resident, mapped) > memoryCap { // the kernel lets Go's last mapping pass the cap
		x.Error("the server has passed the cap")
	}
}

func (x *trial) must(err error) {
	x.Helper()
	if err != nil {
		x.Fatal(err)
	}
}

func (x *trial) path(rest ...string) string { return e2e.ProfilePath(x.profile, rest...) }

// refusalOf is empty for a success, and otherwise the status, the code and the detail.
func (x *trial) refusalOf(r e2e.Response) string {
	x.Helper()
	if r.Status < http.StatusBadRequest {
		return ""
	}
	if r.Status == http.StatusInternalServerError || r.Status == http.StatusServiceUnavailable {
		x.Fatalf("%d: %.600s", r.Status, r.Body)
	}
	type cause struct{ Code, Detail, Message string }
	var problem struct {
		cause
		Error cause
	}
	if json.Unmarshal([]byte(r.Body), &problem) != nil {
		return fmt.Sprint(r.Status, " ", r.Body)
	}
	return fmt.Sprintf("%d %s: %s", r.Status, problem.Code+problem.Error.Code, problem.Detail+problem.Error.Message)
}

// ask makes a request, and returns its refusal.
func (x *trial) ask(method, path string, body any) string {
	x.Helper()
	if fields, ok := body.(object); ok {
		body = encode(fields)
	}
	return x.refusalOf(x.Do(method, path, body))
}

func (x *trial) post(path string, body any) string { return x.ask(http.MethodPost, path, body) }
func (x *trial) put(path string, body any) string  { return x.ask(http.MethodPut, path, body) }

// texts returns every key and text that a route answers with, over all its pages.
func (x *trial) texts(path string) string {
	x.Helper()
	var all strings.Builder
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case object:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				all.WriteString(key + "=")
				walk(value[key])
			}
		case []any:
			for _, item := range value {
				walk(item)
			}
		default:
			fmt.Fprintln(&all, value)
		}
	}
	for query := ""; ; {
		decoder := json.NewDecoder(strings.NewReader(x.Do(http.MethodGet, path+query, nil).Want(http.StatusOK).Body))
		decoder.UseNumber()
		var page object
		x.must(decoder.Decode(&page))
		walk(page)
		next, more := page["next"].(string)
		if query = "?cursor=" + next; !more {
			return all.String()
		}
	}
}

// at reads back a route of the row's profile.
func at(rest ...string) func(*trial) string {
	return func(x *trial) string { return x.texts(x.path(rest...)) }
}

// fill adds items until there are n, and returns the last one's name or the first refusal.
func (x *trial) fill(n int, add func(name string) string) (kept, refusal string) {
	for ; x.added < n; x.added++ {
		kept = numbered(x.added + 1)
		if refusal = add(kept); refusal != "" {
			break
		}
	}
	return kept, refusal
}

func numbered(i int) string { return fmt.Sprintf("n%05d", i) }

// names returns the first n that fill would use.
func names(n int) (all []string) {
	for i := range n {
		all = append(all, numbered(i+1))
	}
	return all
}

func letters(n int) string { return strings.Repeat("a", n) }

// wide returns n characters of four bytes each.
func wide(n int) string { return strings.Repeat("\U0001F600", n) }

// padded returns a text of n bytes between a start and an end.
func padded(start, end string, n int) string { return start + letters(n-len(start)-len(end)) + end }

// spaced follows a JSON text with spaces, up to n bytes.
func spaced(text string, n int) string { return text + strings.Repeat(" ", n-len(text)) }

func encode(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}
