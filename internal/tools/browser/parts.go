package browser

import (
	"context"
	"slices"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"bulkhead/internal/spawn"
)

// part is a tab, a frame in a process of its own, or a worker.
type part struct {
	peer
	id      target.ID
	kind    string
	ready   chan struct{}
	loading bool // guarded by window.mu
}

func holdNewTargets() target.SetAutoAttachParams {
	return target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)}
}

// attach takes on a new target, which waits until its requests are being checked.
func (w *window) attach(ctx context.Context, parent peer, event *target.EventAttachedToTarget) {
	p := &part{
		peer: peer{conn: w.conn, session: event.SessionID, gone: make(chan struct{})},
		id:   event.TargetInfo.TargetID, kind: event.TargetInfo.Type, ready: make(chan struct{}),
		loading: event.TargetInfo.OpenerID != "", // it began before we could hear of it
	}
	w.mu.Lock()
	ours := parent.session != "" || event.TargetInfo.BrowserContextID == w.id && p.kind != "browser_ui"
	var surplus *part
	if ours {
		w.parts[p.session] = p
	}
	if ours && p.kind == "page" {
		if w.tabs = append(w.tabs, p); len(w.tabs) > 1 {
			w.noteLocked("A new tab opened and is now in use; browser_back closes it.")
		}
		if len(w.tabs) > maxTabs {
			surplus = w.tabs[0]
		}
	}
	w.mu.Unlock()
	if !ours {
		_ = spawn.Go(ctx, "browser.detach", func(ctx context.Context) { w.letGo(ctx, p, event.TargetInfo) }) // if not, the window is closing
		return
	}
	if surplus != nil {
		w.closeTab(ctx, surplus)
	}
	_ = spawn.Go(ctx, "browser.attach", func(ctx context.Context) { // if not, the window is closing
		defer close(p.ready)
		w.equip(ctx, p)
	})
}

// letGo leaves a target of someone else's, which cannot navigate until every client has let it run. But its opener
// can use it as soon as any one has, so another session gets time to equip its own first.
func (w *window) letGo(ctx context.Context, p *part, info *target.Info) {
	if info.CanAccessOpener {
		if made, _ := call(ctx, w.root, target.GetBrowserContexts, cdp.Empty{}); slices.Contains(made.BrowserContextIDs, info.BrowserContextID) {
			spawn.Sleep(ctx, headStart)
		}
	}
	post(ctx, p.peer, runtime.RunIfWaitingForDebugger, cdp.Empty{})
	post(ctx, w.root, target.DetachFromTarget, target.DetachFromTargetParams{SessionID: p.session})
}

// equip waits only for what the browser answers itself, since a paused target may answer nothing.
func (w *window) equip(ctx context.Context, p *part) {
	// A dedicated worker's requests are those of its page.
	if err := do(ctx, p.peer, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)}); err != nil && p.kind != "worker" && p.kind != "worklet" {
		w.closeTab(ctx, p)
		return
	}
	post(ctx, p.peer, target.SetAutoAttach, holdNewTargets())
	post(ctx, p.peer, runtime.Enable, cdp.Empty{})
	post(ctx, p.peer, log.Enable, cdp.Empty{})
	if p.kind == "page" || p.kind == "iframe" {
		post(ctx, p.peer, page.Enable, page.EnableParams{})
		post(ctx, p.peer, page.SetInterceptFileChooserDialog, page.SetInterceptFileChooserDialogParams{Enabled: true})
		if w.route != proxied {
			post(ctx, p.peer, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: w.route.script(), RunImmediately: new(true)})
		}
	} else if w.route == direct { // a worker has no WebRTC
		post(ctx, p.peer, runtime.Evaluate, runtime.EvaluateParams{Expression: w.route.script()})
	}
	if p.kind == "page" {
		post(ctx, p.peer, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: viewWidth, Height: viewHeight, DeviceScaleFactor: 1})
		post(ctx, p.peer, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	}
	post(ctx, p.peer, runtime.RunIfWaitingForDebugger, cdp.Empty{})
}

// drop forgets a part that has gone, and fails the calls that wait for it.
func (w *window) drop(session target.SessionID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.parts[session]; p != nil {
		delete(w.parts, session)
		close(p.gone)
		if w.route == relayed {
			w.relay.abandon(func(e *errand) bool { return e.from == p })
		}
		w.tabs = slices.DeleteFunc(w.tabs, func(tab *part) bool { return tab == p })
		w.refs.forget(func(e element) bool { return e.part == p || e.tab == p })
	}
}

func (w *window) closeTab(ctx context.Context, tab *part) {
	post(ctx, w.root, target.CloseTarget, target.CloseTargetParams{TargetID: tab.id})
	w.drop(tab.session)
}
