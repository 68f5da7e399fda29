package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/profiles"
)

const imageFetchTimeout = 30 * time.Second // for all of a request's images

// mayFetch keeps the network from those whom the operator has not given it.
func mayFetch(settings *profiles.Settings, person profiles.Person) bool {
	return person.Role == profiles.Owner || slices.Contains(settings.AccessOf(person).Toolsets, "web")
}

// gatherFiles fetches images, and keeps the newest files that one message could carry. Only the last message's
// trouble is an error: a client sends its whole history each time, and one old picture must not end the chat.
func (t *tenant) gatherFiles(ctx context.Context, messages []CompletionMessage, fetches bool) error {
	ctx, cancel := context.WithTimeout(ctx, imageFetchTimeout)
	defer cancel()
	var kept []Upload
	tries := 0
	for i := range slices.Backward(messages) {
		m := &messages[i]
		var err error
		for _, address := range m.ImageURLs {
			var image Upload
			if tries++; !fetches {
				err = errors.New("this token has no web tools, so the server fetches nothing for it")
			} else if tries > maxFiles {
				err = fmt.Errorf("a request can name %d images", maxFiles)
			} else if image, err = t.fetchImage(ctx, address); err == nil {
				m.Files = append(m.Files, image)
			}
			if err != nil {
				err = fault.New(fault.Malformed, "invalid_image_url", "cannot fetch an image: %v; send it as a data: URL", err)
			} else {
				err = checkUploads(slices.Concat(kept, m.Files))
			}
			if err != nil {
				break
			}
		}
		if err == nil && len(m.Files) > 0 {
			err = checkUploads(slices.Concat(kept, m.Files))
		}
		if err != nil && i == len(messages)-1 {
			return err
		} else if err != nil {
			m.Text, m.Files = withRemark(m.Text, "What was attached to this message is left out."), nil
		}
		kept = append(kept, m.Files...)
	}
	return nil
}

func (t *tenant) fetchImage(ctx context.Context, address string) (Upload, error) {
	client, err := t.options.Clients.Guarded(ctx)
	if err != nil {
		return Upload{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return Upload{}, errors.New("its address is not a URL")
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return Upload{}, failed.Err // without the address, which may hold a credential
	} else if err != nil {
		return Upload{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Upload{}, fmt.Errorf("its server answered %d", response.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, media.MaxBytes+1))
	if err != nil {
		return Upload{}, err
	}
	kind, isImage := strings.CutPrefix(http.DetectContentType(data), "image/")
	if !isImage {
		return Upload{}, errors.New("what its server sent is not an image")
	}
	return Upload{Name: "image." + kind, Data: data}, nil
}
