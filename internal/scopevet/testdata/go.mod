module bulkhead

go 1.26.0

require (
	github.com/gorilla/websocket v0.0.0
	golang.org/x/sync v0.0.0
	golang.org/x/sys v0.0.0
)

replace (
	github.com/gorilla/websocket => ./libraries/websocket
	golang.org/x/sync => ./libraries/sync
	golang.org/x/sys => ./libraries/sys
)
