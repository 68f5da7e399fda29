package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/media"
)

func TestAPictureOverTheLimitIsRefusedForItsSize(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "a.png"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString("\x89PNG\r\n\x1a\n"); err != nil {
		t.Fatal(err)
	}
	if _, err := look("a.png", file, media.MaxBytes+1); err == nil || !strings.Contains(err.Error(), "the limit is 20 MiB") {
		t.Errorf("got %v", err)
	}
}
