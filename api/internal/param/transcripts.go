package param

// FromEnd is the query that opens a transcript near its end.
type FromEnd struct {
	Tail int64 `query:"tail" minimum:"0" doc:"Without a cursor, start this many items before the end"`
}
