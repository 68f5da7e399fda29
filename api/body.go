package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"bulkhead/internal/fault"
)

// A decoded value takes up to a hundred times the bytes of its JSON.
const maxValues = 100_000

var errManyValues = fmt.Errorf("it has more than %d JSON values", maxValues)

// decodeJSON refuses a body that owes its size to the number of its values, before they take up memory.
func decodeJSON(data []byte, into any) error {
	atMost := bytes.Count(data, []byte(",")) + bytes.Count(data, []byte("[")) + bytes.Count(data, []byte("{"))
	for i, values, quoted := 0, 0, false; atMost >= maxValues && i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == '[' || c == '{'):
			if values++; values >= maxValues {
				return errManyValues
			}
		}
	}
	return json.Unmarshal(data, into)
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyReadTimeout)) // a real connection has deadlines
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err != nil {
		return nil, bodyFault(err)
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // the body may have come from the disk, and then nothing else lifts it
	return body, nil
}

// bodyFault explains why a body behind http.MaxBytesReader could not be read.
func bodyFault(err error) error {
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge(over.Limit)
	} else if err != nil {
		return fault.New(fault.Malformed, "invalid_request", "the body broke off")
	}
	return nil
}

func tooLarge(limit int64) *fault.Error {
	return fault.New(fault.TooLarge, "body_too_large", "the body is larger than the limit of %d MiB", limit>>20)
}

// orEmpty reads a body that may be left out.
func orEmpty[T any](body *T) T { return *cmp.Or(body, new(T)) }
