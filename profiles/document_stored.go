package profiles

import "sync"

// storedDocument is a document that is known to decode. Its tree is several times its size, so that is kept only once another extends it.
type storedDocument struct {
	data   []byte
	parent string

	keep sync.Once
	kept *document
}

func (s *storedDocument) decode() *document {
	doc, _ := decodeDocument(s.data) // it was encoded or decoded before
	return doc
}

// forHeirs returns the same document each time, so that all of them share its texts. It is nil for nil.
func (s *storedDocument) forHeirs() *document {
	if s == nil {
		return nil
	}
	s.keep.Do(func() { s.kept = s.decode() })
	return s.kept
}

// extends is "" for nil.
func (s *storedDocument) extends() string {
	if s == nil {
		return ""
	}
	return s.parent
}
