package channel

import (
	"context"

	"bulkhead/internal/media"
)

// Attachment is a file that the platform keeps until it is asked for it.
type Attachment struct {
	ID   string `json:"id"` // the platform's; it must outlast a restart
	Name string `json:"name"`
	Type string `json:"type,omitempty"` // as its sender declared it
	Size int64  `json:"size,omitempty"` // 0 if not known
	// Voice marks a recording that its sender spoke instead of writing.
	Voice bool `json:"voice,omitempty"`
}

// Downloader is a Bot whose messages can have Files.
type Downloader interface {
	// Download makes one attempt, and refuses a file over media.MaxBytes. Its errors are *SendError.
	Download(ctx context.Context, file Attachment) ([]byte, error)
}

// Uploader is a Bot that can send files.
type Uploader interface {
	// Upload is Send for a file.
	Upload(ctx context.Context, to Address, file media.File) (id string, err error)
}
