package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

const (
	// A body up to this size never waits.
	smallBodyBytes = 2 << 20
	// maxLargeBodies of one profile may be arriving or waiting.
	maxLargeBodies = 32
	// placeFor ends a body's hold on other profiles, since its handler may be waiting for the network.
	placeFor = 2 * time.Second
)

// largeBodies lets one large body at a time into memory, where it takes several times its size.
// The others arrive and wait on the disk, so a slow sender holds up nobody.
type largeBodies struct {
	scratch func() (string, error)
	room    func(context.Context) error // on the disk
	place   chan struct{}

	mu    sync.Mutex
	lines map[string]*line // by profile, while it has a body here
}

// line lets one of a profile's bodies at a time wait for the place, so that profiles take turns.
type line struct {
	front   chan struct{}
	members int
}

func newLargeBodies(scratch func() (string, error), room func(context.Context) error) *largeBodies {
	return &largeBodies{scratch: scratch, room: room, place: make(chan struct{}, 1), lines: map[string]*line{}}
}

// take receives a body, which the caller has bounded, and returns once it may be read into memory.
// Call done when it has been stored or refused, once or more.
func (l *largeBodies) take(ctx context.Context, profileID string, from io.Reader) (body io.Reader, done func(), err error) {
	start, err := io.ReadAll(io.LimitReader(from, smallBodyBytes+1))
	if err != nil || len(start) <= smallBodyBytes {
		return bytes.NewReader(start), func() {}, err
	}
	own, members := l.count(profileID, 1)
	defer func() {
		if err != nil {
			l.count(profileID, -1)
		}
	}()
	if members > maxLargeBodies {
		return nil, nil, fault.New(fault.TooMany, "too_many_uploads", "%d bodies of over %d MiB are under way, which is the most; send this again when one has been answered", maxLargeBodies, smallBodyBytes>>20)
	}
	file, err := l.spool(ctx, io.MultiReader(bytes.NewReader(start), from))
	if errors.Is(err, syscall.ENOSPC) {
		return nil, nil, store.DiskFull()
	} else if err != nil {
		return nil, nil, err
	}
	leave, err := l.await(ctx, own)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, sync.OnceFunc(func() {
		_ = file.Close() // it was only read
		leave()
		l.count(profileID, -1)
	}), nil
}

// spool copies to a file that has no name, and so ends with its descriptor.
func (l *largeBodies) spool(ctx context.Context, from io.Reader) (*os.File, error) {
	path, err := l.scratch()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	err = os.Remove(path)
	for copied := int64(smallBodyBytes); err == nil && copied == smallBodyBytes; {
		if err = l.room(ctx); err == nil {
			copied, err = io.Copy(struct{ io.Writer }{file}, io.LimitReader(from, smallBodyBytes)) // File.ReadFrom would pass off the sender's error as its own
		}
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (l *largeBodies) await(ctx context.Context, own *line) (leave func(), err error) {
	select {
	case own.front <- struct{}{}:
		select {
		case l.place <- struct{}{}:
			vacate := sync.OnceFunc(func() { <-l.place })
			cancel := spawn.After(ctx, "api.large_body", placeFor, func(context.Context) { vacate() })
			return func() {
				cancel()
				vacate()
				<-own.front
			}, nil
		case <-ctx.Done():
			<-own.front
		}
	case <-ctx.Done():
	}
	return nil, ctx.Err()
}

func (l *largeBodies) count(profileID string, more int) (own *line, members int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own = l.lines[profileID]
	if own == nil {
		own = &line{front: make(chan struct{}, 1)}
		l.lines[profileID] = own
	}
	if own.members += more; own.members == 0 {
		delete(l.lines, profileID)
	}
	return own, own.members
}

// isOurs tells an error of take's own from the sender's.
func isOurs(err error) bool {
	_, ofDisk := errors.AsType[*fs.PathError](err)
	return ofDisk || fault.As(err) != nil
}

// serveInTurn runs a route that takes large bodies. A body's turn ends when its answer begins, or at doneWithBody.
func (s *Server) serveInTurn(next http.Handler, w http.ResponseWriter, r *http.Request, limit int64) error {
	if limit <= maxBodyBytes || r.ContentLength >= 0 && r.ContentLength <= smallBodyBytes {
		next.ServeHTTP(w, r)
		return nil
	}
	connection, c := http.NewResponseController(w), callOf(r.Context())
	_ = connection.SetReadDeadline(time.Now().Add(bodyReadTimeout)) // a real connection has deadlines
	body, done, err := s.large.take(r.Context(), cmp.Or(c.token.ProfileID, c.entry.ProfileID), http.MaxBytesReader(w, r.Body, limit))
	if isOurs(err) {
		return err
	} else if err != nil {
		return bodyFault(err)
	}
	defer done()
	r.Body, c.endBodysTurn = io.NopCloser(body), done
	next.ServeHTTP(answerEndsTurn{w, done}, r)
	return nil
}

// doneWithBody is for a handler that has stored its body and goes on to wait. It must keep nothing of it.
func (c *call) doneWithBody() {
	if c.endBodysTurn != nil {
		c.endBodysTurn()
	}
}

// answerEndsTurn keeps a client that reads slowly from holding the place.
type answerEndsTurn struct {
	http.ResponseWriter
	done func()
}

func (a answerEndsTurn) Write(data []byte) (int, error) {
	a.done()
	return a.ResponseWriter.Write(data)
}

func (a answerEndsTurn) Unwrap() http.ResponseWriter { return a.ResponseWriter }
