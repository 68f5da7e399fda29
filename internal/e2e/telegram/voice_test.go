package telegram

import (
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	fake "bulkhead/internal/fake/telegram"
	"bulkhead/internal/fake/transcription"
)

func voice(user int64, caption, words string) fake.Message {
	return fake.Private(user, caption).With(fake.Voice(transcription.Recording(words)))
}

func aTranscriptIsPaidForOnce(t *testing.T, w *world) func() {
	service := transcription.Start(t)
	p := w.add(t, "spoken", "", "transcription: {base_url: "+service.URL+"/, model: ears, language: de}")
	w.server.SetSecret(p.name, "OPENAI_API_KEY", "only-for-openai")
	p.Queue(voice(owner, "listen", " speak slowly\n"))
	p.model.Await(t, func(model.Request) bool { return true })
	return func() {
		close(p.released)
		p.AwaitText("speak slowly")
		p.wantMessages("speak slowly\n\nlisten")
		e2e.Equal(t, "the transcriptions", len(service.Requests()), 1)
		e2e.Equal(t, "the request", service.Requests()[0], transcription.Request{Model: "ears", Language: "de", Words: " speak slowly\n"})
	}
}

func aVoiceNoteThatCannotBeTranscribedGetsAReason(t *testing.T, w *world) func() {
	deaf := w.add(t, "deaf", "", "")
	deaf.exchange(voice(member, "", "hello"), "not set up to transcribe", "as text")
	deaf.exchange(voice(owner, "", "hello"), "setting transcription")
	e2e.Equal(t, "the calls of getFile", len(deaf.Calls("getFile")), 0)

	service := transcription.Start(t)
	p := w.add(t, "failing", "", "transcription: {base_url: "+service.URL+", api_key_secret: EARS}")
	p.exchange(voice(owner, "", "hello"), "could not be transcribed", "EARS")
	w.server.SetSecret(p.name, "EARS", "key-of-the-ears")
	p.exchange(voice(owner, "", " "), "heard no words")
	refusal := transcription.Failure{Status: http.StatusUnauthorized, Body: `{"error":{"message":"no credit on key-of-the-ears"}}`}
	service.FailNext(refusal, refusal, transcription.Failure{Status: http.StatusOK, Body: "<html>"}, transcription.Failure{Status: http.StatusBadGateway})
	e2e.Equal(t, "whether the key is shown", strings.Contains(p.exchange(voice(owner, "", "hello"), "401", "no credit").Text, "key-of-the-ears"), false)
	e2e.Equal(t, "whether a member sees the cause", strings.Contains(p.exchange(voice(member, "", "hello"), "could not be transcribed").Text, "credit"), false)
	p.exchange(voice(owner, "", "hello"), "transcription.base_url")
	e2e.Equal(t, "the model's calls", len(p.model.Requests())+len(deaf.model.Requests()), 0)
	p.exchange(voice(member, "", "at last"), "echo: at last")
	return nil
}

func aRoutedVoiceNoteUsesTheBotsTokenAndTheTargetsKey(t *testing.T, w *world) func() {
	service := transcription.Start(t)
	settings := "transcription: {base_url: " + service.URL + ", api_key_secret: EARS}"
	target := w.addWithoutBot(t, "behind", settings)
	p := w.add(t, "front", `routes: [{user: "2", profile: behind}],`, settings)
	w.server.SetSecret("behind", "EARS", "key-of-the-target")
	w.server.SetSecret("front", "EARS", "key-of-the-front")
	p.exchange(voice(member, "", "pass it on"), "echo: pass it on")
	target.wantMessages("pass it on")
	e2e.Equal(t, "the key", service.Requests()[0].Key, "key-of-the-target")
	return nil
}
