package gateway

import (
	"errors"

	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// maxFiles is how many files a message may have.
const maxFiles = 10

// Upload is a file as its sender gave it.
type Upload struct {
	Name, Type string
	Data       []byte
}

func checkUploads(uploads []Upload) error {
	if len(uploads) > maxFiles {
		return fault.New(fault.TooLarge, "too_many_files", "the message has %d files, and the limit is %d; send them in several messages", len(uploads), maxFiles)
	}
	var size int64
	for _, upload := range uploads {
		size += int64(len(upload.Data))
	}
	return checkFileBytes(size)
}

func checkFileBytes(size int64) error {
	if size > media.MaxBytes {
		return fault.New(fault.TooLarge, "files_too_large", "the attachment is too large: a message can carry %d MiB of files, and this one has %d bytes; send smaller files, or fewer at once", media.MaxBytes>>20, size)
	}
	return nil
}

// prepare is slow, so it runs before the transaction.
func prepare(uploads []Upload, scrub func(string) string) []media.File {
	files := make([]media.File, len(uploads))
	for i, upload := range uploads {
		files[i] = media.New(scrub(upload.Name), upload.Data).Declared(upload.Type)
	}
	return files
}

// storeFiles stores the files of a message that is about to be inserted, unless it has been before.
// The session must be locked.
func storeFiles(tx *store.Tx, m *message, limitMB int64) (err error) {
	if len(m.uploaded) == 0 {
		return nil
	}
	if _, err := outcomeOf(tx, m.session, m.externalID); !errors.Is(err, store.ErrNoRows) {
		return err
	}
	m.Files, err = addFiles(tx, m, m.uploaded, limitMB)
	return err
}

func addFiles(tx *store.Tx, m *message, files []media.File, limitMB int64) (refs []sessions.File, err error) {
	refs = make([]sessions.File, len(files))
	for i, file := range files {
		if refs[i], err = sessions.AddFile(tx, m.session, file, limitMB, m.Role); err != nil {
			return nil, err
		}
	}
	return refs, nil
}
