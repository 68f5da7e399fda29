package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/llm"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

const pingPatience = 5 * time.Second

// tool is one tool of one profile's server. It outlives the connection that listed it.
type tool struct {
	server  *server
	toolset string
	remote  string // the server's name for it
	spec    llm.ToolSpec
	touches tools.Footprint
}

func (t *tool) Toolset() string { return t.toolset }

func (t *tool) Spec(context.Context, *profiles.Scope) (llm.ToolSpec, bool) { return t.spec, true }

func (t *tool) Touches(tools.Call) tools.Footprint { return t.touches }

// Run repeats a call, once and on a new connection, only if the server cannot have acted on it.
func (t *tool) Run(ctx context.Context, call tools.Call) (tools.Result, error) {
	for retried := false; ; retried = true {
		c, err := t.server.acquire(ctx)
		if err != nil {
			return tools.Result{}, err
		}
		result, err := c.call(ctx, &sdk.CallToolParams{Name: t.remote, Arguments: call.Arguments})
		t.server.release(c)
		unsent, ok := errors.AsType[explained](err)
		if !ok {
			return result, err
		}
		if retried {
			return tools.Result{}, tools.Refuse("not run: the MCP server %s is unavailable: %s", t.server.name, unsent)
		}
	}
}

// delivery is how a transport tells a call whether the server may have acted on it.
type delivery struct{ possible atomic.Bool }

type deliveryKey struct{}

func markDelivery(ctx context.Context, possible bool) {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		d.possible.Store(possible)
	}
}

// call fails with explained, and gives up the connection, if the request never reached a session.
func (c *connection) call(run context.Context, params *sdk.CallToolParams) (tools.Result, error) {
	var sent delivery
	bounded, abort := context.WithCancelCause(context.WithValue(run, deliveryKey{}, &sent))
	defer abort(nil)
	defer spawn.OnEnd(c.life, func() { abort(context.Cause(c.life)) })()
	late := problemf("it did not answer within its timeout of %s, and the call was cancelled", c.config.Timeout)
	ctx, cancel := context.WithTimeoutCause(bounded, time.Duration(c.config.Timeout), late)
	defer cancel()

	answer, err := c.session.CallTool(ctx, params)
	name, status := c.server.name, statusOf(err)
	switch {
	case err == nil:
		return present(answer, c.scrubber), nil
	case run.Err() != nil:
		return tools.Result{}, context.Cause(run)
	case c.life.Err() != nil:
		err = context.Cause(c.life)
	case ctx.Err() != nil:
		reason := c.explain(late)
		c.checkAlive(run)
		return tools.Result{}, unknownOutcome(name, reason)
	case status == http.StatusNotFound, status == http.StatusBadRequest && c.session.ID() != "":
		// The session is lost. The protocol says so with 404, and many servers with 400.
	case status == http.StatusUnauthorized:
		c.server.retire(c, c.explain(err))
		fallthrough
	case status >= 400 && status < 500:
		return tools.Result{}, tools.Refuse("not run: the MCP server %s refused the call: %s", name, c.explain(err))
	case status == 0 && sent.possible.Load() && answerOf(err) != nil:
		return tools.Result{}, tools.Refuse("the MCP server %s answered with an error: %s", name, excerpt.Bytes(c.scrubber.Scrub(answerOf(err).Message), maxDescriptionBytes))
	}
	reason := c.explain(err)
	if sent.possible.Load() {
		return tools.Result{}, unknownOutcome(name, reason)
	}
	c.server.retire(c, reason)
	return tools.Result{}, explained(reason)
}

func unknownOutcome(server, reason string) error {
	return tools.Refuse("the call may or may not have taken effect, so check before you repeat it. The MCP server %s gave no result: %s", server, reason)
}

// checkAlive gives up a server that is stuck, as opposed to one with a slow tool.
func (c *connection) checkAlive(run context.Context) {
	ctx, cancel := context.WithTimeout(run, pingPatience)
	defer cancel()
	if c.session.Ping(ctx, nil) != nil && ctx.Err() != nil && run.Err() == nil {
		c.server.failed(run, c, c.explain(problemf("it stopped answering")))
	}
}
