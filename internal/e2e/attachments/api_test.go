package attachments

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestFilesOverHTTPAndWebSocket(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		for _, check := range []func(*world){
			filesAreTakenInEveryUsualShape, badFilesAreRefusedAndNothingIsStored, aRepeatedIDTakesNoMoreRoom, othersLeaveRoomForTheOwners,
			aFileIsReadOnlyByThoseWhoCanReadItsSession, aDownloadCannotRunInABrowser, aSocketCarriesFiles, anAcknowledgedFileSurvivesAKill,
		} {
			check(w)
		}
	})
}

func named(name, content string) object { return object{"name": name, "data": []byte(content)} }

func with(files ...object) object { return object{"files": files} }

func filesAreTakenInEveryUsualShape(w *world) {
	const content = "é?>~ a\r\n"
	encoded := base64.StdEncoding.EncodeToString([]byte(content))
	w.PutProfile("shapes", "model: {provider: echo}")
	post(w.Client, "shapes", "a%2Fb%20c", with(
		object{"name": "0", "data": encoded},
		object{"filename": "1", "content_base64": encoded[:4] + "\r\n" + encoded[4:] + "\n", "mime_type": "text/csv"},
		object{"name": "2", "data": base64.RawURLEncoding.EncodeToString([]byte(content))},
		object{"name": "3", "data": "data:text/csv;charset=utf-8;base64," + encoded},
		object{"name": "4", "url": "data:,%C3%A9?>~%20a%0D%0A"},
		object{"name": "5", "content": content, "content_type": "text/csv"},
		object{"name": "6", "content": encoded, "encoding": "base64"},
		object{"name": "../../7", "text": content},
		object{"content": "data: a/b, c"},
		object{"name": "empty", "data": ""},
	)).Want(http.StatusOK)
	files := transcript(w.Client, "shapes", "sessions", "a%2Fb%20c", "messages")[0].Files
	wantFiles(w.t, w.Client, files, "0", content, "1", content, "2", content, "3", content, "4", content, "5", content, "6", content, "7", content, "file", "data: a/b, c", "empty", "")
	for _, i := range []int{1, 3, 5} {
		e2e.Equal(w.t, "the type", files[i].MediaType, "text/csv")
	}
}

func badFilesAreRefusedAndNothingIsStored(w *world) {
	w.PutProfile("bad", "model: {provider: echo}")
	good := named("good", "a")
	post(w.Client, "bad", "s", with(good, object{"data": "not base64!"})).WantProblem(422, "invalid_file", "files[1]", "base64")
	post(w.Client, "bad", "s", object{"files": []string{"a"}}).WantProblem(422, "invalid_request", "body.files[0]: expected object")
	post(w.Client, "bad", "s", with(good, object{"name": 1})).WantProblem(422, "invalid_request", "body.files[1].name: expected string")
	post(w.Client, "bad", "s", with(object{"name": "a"})).WantProblem(422, "invalid_file", "`data`")
	post(w.Client, "bad", "s", with(object{"data": "", "text": "a"})).WantProblem(422, "invalid_file", "once")
	post(w.Client, "bad", "s", with(object{"url": w.model.URL})).WantProblem(422, "invalid_file", "only a data: URL")
	post(w.Client, "bad", "s", `{"files": []}`).WantProblem(422, "empty_message")
	post(w.Client, "bad", "s", with(slices.Repeat([]object{good}, 11)...)).WantProblem(413, "too_many_files", "10")
	post(w.Client, "bad", "s", `{"files": [`+strings.Repeat("{},", 100_000)+`{}]}`).WantProblem(400, "invalid_request", "100000 JSON values")
	w.Do(http.MethodGet, e2e.ProfilePath("bad", "sessions"), nil).Want(http.StatusOK, `"items":[]`)
}

func othersLeaveRoomForTheOwners(w *world) {
	w.PutProfile("quarters", "model: {provider: echo}\nlimits: {attachments_mb: 1}")
	member, _ := w.Issue("chat", "quarters")
	quarter := named("quarter", strings.Repeat("x", 256<<10))
	post(member, "quarters", "s", with(quarter, quarter, quarter)).Want(http.StatusOK)
	post(member, "quarters", "s", with(named("small", "x"))).WantProblem(413, "attachments_full", "ask an owner")
	post(w.Client, "quarters", "s", with(quarter)).Want(http.StatusOK)
}

func aRepeatedIDTakesNoMoreRoom(w *world) {
	w.PutProfile("small", "model: {provider: echo}\nlimits: {attachments_mb: 1}")
	third := named("third", strings.Repeat("x", 300<<10))
	for range 3 {
		post(w.Client, "small", "s", object{"id": "m", "files": []object{third, third}}).Want(http.StatusOK)
	}
	post(w.Client, "small", "t", with(third, third)).WantProblem(413, "attachments_full", "limits.attachments_mb")
	post(w.Client, "small", "t", with(third)).Want(http.StatusOK)

	url := transcript(w.Client, "small", "sessions", "s", "messages")[0].Files[0].URL
	w.Do(http.MethodDelete, e2e.ProfilePath("small", "sessions", "s"), nil).Want(http.StatusNoContent)
	w.Do(http.MethodGet, url, nil).WantProblem(404, "file_not_found")
	post(w.Client, "small", "t", with(third, third)).Want(http.StatusOK)
}

func aFileIsReadOnlyByThoseWhoCanReadItsSession(w *world) {
	w.PutProfile("shared", "model: {provider: echo}")
	author, _ := w.Issue("chat", "shared")
	post(author, "shared", "s", with(named("a.txt", "private"))).Want(http.StatusOK)
	own := transcript(author, "shared", "sessions", "s", "messages")[0].Files
	wantFiles(w.t, author, own, "a.txt", "private")
	boss, _ := w.Issue("owner", "shared")
	overseen := transcript(boss, "shared", "transcripts", w.onlySession("shared"))[0].Files
	wantFiles(w.t, boss, overseen, "a.txt", "private")

	for _, c := range []struct {
		role, profile         string
		bySession, byOverview int
	}{{"chat", "shared", 404, 403}, {"owner", "small", 404, 404}, {"viewer", "", 403, 403}} {
		other, _ := w.Issue(c.role, c.profile)
		other.Do(http.MethodGet, own[0].URL, nil).Want(c.bySession)
		other.Do(http.MethodGet, overseen[0].URL, nil).Want(c.byOverview)
	}
	w.As("").Do(http.MethodGet, own[0].URL, nil).Want(401)
	w.Do(http.MethodGet, strings.Replace(overseen[0].URL, "shared", "small", 1), nil).WantProblem(404, "file_not_found")
}

func aDownloadCannotRunInABrowser(w *world) {
	post(w.Client, "shapes", "pages", with(named("é\";\r\n.html", "<html><script></script>"), named("a.svg", "<svg/>"))).Want(http.StatusOK)
	for i, f := range transcript(w.Client, "shapes", "sessions", "pages", "messages")[0].Files {
		header := w.Do(http.MethodGet, f.URL, nil).Want(http.StatusOK).Header
		for name, want := range map[string]string{
			"Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'",
			"Content-Disposition": []string{"attachment; filename*=utf-8''%C3%A9_%3B%20%20.html", "attachment; filename=a.svg"}[i],
		} {
			e2e.Equal(w.t, name, header.Get(name), want)
		}
	}
}

func aSocketCarriesFiles(w *world) {
	socket, picture := w.Socket("shapes"), string(model.Picture(8, 8).Data)
	for _, files := range [][]object{{{"data": "!"}}, {named("dot.png", picture), named("torn.png", picture[:40])}} {
		e2e.Equal(w.t, "the error", socket.WriteJSON(object{"type": "send", "session": "live", "files": files}), nil)
	}
	e2e.Equal(w.t, "the refusal", readUntil(w.t, socket, "error").Code, "invalid_file")
	files := readUntil(w.t, socket, "message").Files
	wantFiles(w.t, w.Client, files, "dot.png", picture, "torn.png", picture[:40])
	e2e.Equal(w.t, "which are pictures", [2]bool{files[0].Picture, files[1].Picture}, [2]bool{true, false})
}

func anAcknowledgedFileSurvivesAKill(w *world) {
	w.Do(http.MethodPost, e2e.ProfilePath("shapes", "sessions", "kill", "messages"), object{"id": "m", "files": []object{named("a", "kept")}}).Want(http.StatusAccepted)
	w.Kill()
	w.Start()
	post(w.Client, "shapes", "kill", object{"id": "m", "text": "again"}).Want(http.StatusOK, `"duplicate":true`)
	wantFiles(w.t, w.Client, transcript(w.Client, "shapes", "sessions", "kill", "messages")[0].Files, "a", "kept")
}

func TestAMessageCarriesMoreThanAnOrdinaryBody(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	s.PutProfile("a", "model: {provider: echo}")
	large := strings.Repeat("\x00", 3<<20) // 4 MiB in base64
	post(s.Client, "a", "s", with(named("large", large))).Want(http.StatusOK)
	wantFiles(t, s.Client, transcript(s.Client, "a", "sessions", "s", "messages")[0].Files, "large", large)
}
