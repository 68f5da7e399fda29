package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/channel"
	"bulkhead/internal/media"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const (
	transcribeTimeout  = 3 * time.Minute
	transcribeAttempts = 3
	transcribePause    = 500 * time.Millisecond // times the attempts so far
	maxTranscribeError = 300
)

func isVoice(file channel.Attachment) bool { return file.Voice }

func unheard(why string) error { return &agent.Failure{Code: codeFileUnavailable, Message: why} }

func notHearing(m *message) error {
	why := "I am not set up to transcribe voice notes; please send your message as text"
	if m.Role == profiles.Owner && !m.InGroup {
		why += ", or add the setting `transcription` to the profile"
	}
	return unheard(why)
}

// checkHearing spares the download of a voice note that nothing could transcribe.
func (t *tenant) checkHearing(m *message) error {
	if settings := t.scope.Info().Settings; settings != nil && settings.Transcription == nil && slices.ContainsFunc(m.Attachments, isVoice) {
		return notHearing(m)
	}
	return nil
}

// hear returns a voice note's words, through the service and the key of the turn's profile.
func (t *tenant) hear(ctx context.Context, m *message, note media.File) (string, error) {
	settings := t.scope.Info().Settings
	if settings == nil || settings.Transcription == nil {
		return "", notHearing(m)
	}
	words, err := t.transcribe(ctx, settings.Transcription, note)
	switch words = strings.TrimSpace(words); {
	case ctx.Err() != nil && err != nil:
		return "", context.Cause(ctx)
	case store.Failed(err):
		return "", err
	case err == nil && words == "":
		return "", unheard("I heard no words in the voice note; please record it again, or send your message as text")
	case err == nil:
		return words, nil
	}
	// The cause can name the owner's provider, address and balance.
	cause := []rune(t.scrub(ctx, err.Error()))
	told := string(cause[:min(len(cause), maxTranscribeError)])
	t.options.Log.WarnContext(ctx, "a voice note could not be transcribed", "session", m.session, "cause", told)
	if m.Role != profiles.Owner || m.InGroup {
		t.tellHome(ctx, "transcription", "I could not transcribe someone's voice note: "+told)
		told = "the service failed"
	}
	return "", unheard("the voice note could not be transcribed (" + told + "); please send it again, or as text")
}

func (t *tenant) transcribe(ctx context.Context, service *profiles.Transcription, note media.File) (string, error) {
	client, err := t.options.Clients.Trusted(ctx)
	if err != nil {
		return "", err
	}
	var key secrets.Value
	if service.APIKeySecret != "" {
		if key, err = t.options.Secrets.Get(ctx, service.APIKeySecret); err != nil {
			return "", err
		}
	}
	form, contentType, err := transcriptionForm(service, note)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, transcribeTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, service.BaseURL+"/audio/transcriptions", bytes.NewReader(form))
		if err != nil {
			return "", err
		}
		request.Header.Set("Content-Type", contentType)
		if service.APIKeySecret != "" {
			request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(key.Reveal()))
		}
		words, passing, err := askForWords(client, request)
		if !passing || attempt == transcribeAttempts || !spawn.Sleep(ctx, time.Duration(attempt)*transcribePause) {
			return words, err
		}
	}
}

func transcriptionForm(service *profiles.Transcription, note media.File) (body []byte, contentType string, err error) {
	var buffer bytes.Buffer
	form := multipart.NewWriter(&buffer)
	err = form.WriteField("model", service.Model)
	if service.Language != "" {
		err = errors.Join(err, form.WriteField("language", service.Language))
	}
	file, fileErr := form.CreateFormFile("file", "voice"+audioExtension(note))
	if fileErr == nil {
		_, fileErr = file.Write(note.Data)
	}
	err = errors.Join(err, fileErr, form.Close())
	return buffer.Bytes(), form.FormDataContentType(), err
}

// audioExtension is how the service tells the format. A voice note often has no name of its own.
func audioExtension(note media.File) string {
	switch head := string(note.Data[:min(len(note.Data), 8)]); {
	case strings.HasPrefix(head, "OggS"):
		return ".ogg"
	case strings.HasPrefix(head, "ID3"), len(head) > 1 && head[0] == 0xFF && head[1]&0xE6 == 0xE2:
		return ".mp3"
	case strings.HasSuffix(head, "ftyp"):
		return ".m4a"
	case strings.HasPrefix(head, "\x1A\x45\xDF\xA3"):
		return ".webm"
	default:
		return strings.ToLower(path.Ext(note.Name))
	}
}

// askForWords makes one attempt, and reports whether its failure may pass.
func askForWords(client *http.Client, request *http.Request) (words string, passing bool, err error) {
	response, err := client.Do(request)
	if err != nil {
		return "", true, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxTextBytes))
	if err != nil {
		return "", true, err
	}
	var answer struct {
		Text  *string `json:"text"`
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &answer) // what does not fit leaves the fields empty
	switch status := response.StatusCode; {
	case status != http.StatusOK:
		passing = status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
		return "", passing, errors.New(strings.TrimSpace(fmt.Sprintf("the service answered HTTP %d %s", status, answer.Error.Message)))
	case answer.Text == nil:
		return "", false, errors.New("the answer holds no transcript; check transcription.base_url")
	}
	return *answer.Text, false, nil
}
