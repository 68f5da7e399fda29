package secrets

import (
	"slices"
	"strings"
)

// byName is a sorted list that serves as a map. Most profiles have one or two secrets, and a map's least size is eight.
type byName[T any] []named[T]

type named[T any] struct {
	name string
	item T
}

func (l byName[T]) find(name string) (int, bool) {
	return slices.BinarySearchFunc(l, name, func(n named[T], name string) int { return strings.Compare(n.name, name) })
}

func (l byName[T]) get(name string) (item T, found bool) {
	i, found := l.find(name)
	if found {
		item = l[i].item
	}
	return item, found
}

func (l *byName[T]) set(name string, item T) {
	if i, found := l.find(name); found {
		(*l)[i].item = item
	} else {
		*l = slices.Insert(*l, i, named[T]{name, item})
	}
}

func (l *byName[T]) delete(name string) {
	if i, found := l.find(name); found {
		*l = slices.Delete(*l, i, i+1)
	}
}
