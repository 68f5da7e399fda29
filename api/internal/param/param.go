// Package param has the path and query parameters that routes share.
// Huma reads only exported embedded types, and these are no part of package api's own surface.
package param

import (
	"cmp"
	"strconv"

	"bulkhead/internal/fault"
)

// InProfile is the path of a profile's routes.
type InProfile struct {
	Profile string `path:"p" doc:"The profile's name"`
}

// InSession is the path of a session that the caller has named.
type InSession struct {
	InProfile
	Session string `path:"s" doc:"The client's own name for the session"`
}

// OfTranscript is the path of any session of a profile.
type OfTranscript struct {
	InProfile
	ID string `path:"id" doc:"The session's id, from the list of sessions"`
}

// OfSecret is the path of a secret.
type OfSecret struct {
	Name string `path:"name" doc:"The secret's name, such as MODEL_KEY"`
}

// Paging is the query of a list.
type Paging struct {
	Cursor string `query:"cursor" maxLength:"200"`
	After  string `query:"after" maxLength:"200" doc:"The same as cursor"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"1000"`
}

// From returns the cursor.
func (p Paging) From() string { return cmp.Or(p.Cursor, p.After) }

// FromSeq returns the cursor of a numbered list, or 0 if there is none.
func (p Paging) FromSeq() (int64, error) {
	seq, err := strconv.ParseInt(cmp.Or(p.From(), "0"), 10, 64)
	if err != nil || seq < 0 {
		return 0, fault.New(fault.Invalid, "invalid_cursor", "the cursor must be the `next` of an earlier page")
	}
	return seq, nil
}
