package api

import "strconv"

// page is one part of a list.
type page[T any] struct {
	Items []T     `json:"items" nullable:"false"`
	Next  *string `json:"next" doc:"Pass it as cursor for the next page; null on the last"`
}

func seqCursor(seq int64) string { return strconv.FormatInt(seq, 10) }

func onePage[T any](items []T) page[T] { return page[T]{Items: append([]T{}, items...)} }

// pageOf takes one item more than the limit as the sign that another page follows.
func pageOf[T any](items []T, limit int, cursorOf func(T) string) page[T] {
	if len(items) <= limit {
		return onePage(items)
	}
	return page[T]{Items: items[:limit], Next: new(cursorOf(items[limit-1]))}
}
