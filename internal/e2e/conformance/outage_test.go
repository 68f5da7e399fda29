package conformance

import (
	"sync"

	"bulkhead/internal/e2e"
)

// outage is one kill -9 and restart, at the step that each scene has reached.
type outage struct {
	ready, waiting sync.WaitGroup // for the kill, and for the start
	down, up       chan struct{}
}

// part is a scene's share in an outage.
type part struct {
	*outage
	isReady, isWaiting func()
}

func (o *outage) join() *part {
	o.ready.Add(1)
	o.waiting.Add(1)
	return &part{o, sync.OnceFunc(o.ready.Done), sync.OnceFunc(o.waiting.Done)}
}

// leave keeps a scene that has failed from holding up the others.
func (p *part) leave() {
	p.isReady()
	p.isWaiting()
}

func (o *outage) run(s *e2e.Server) {
	defer close(o.up)
	o.ready.Wait()
	s.Kill()
	close(o.down)
	o.waiting.Wait()
	s.Start()
}

// crash kills the server, calls meanwhile, and returns once another process serves.
func (c *scene) crash(meanwhile func()) {
	c.part.isReady()
	<-c.part.down
	c.follow("") // another test may get the port
	meanwhile()
	c.part.isWaiting()
	<-c.part.up
	c.Client = e2e.NewClient(c.t, c.server.URL, e2e.AdminToken)
	c.follow(c.hookURL())
}
