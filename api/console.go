package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"bulkhead/api/console"
	"bulkhead/internal/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
	"bulkhead/secrets"
)

const (
	// consoleHeader makes a request one that another site's page cannot send without our leave, which we never give.
	consoleHeader = "X-Bulkhead-Console"
	sessionRoute  = "/api/v1/console/session"
)

// cookieName has the port, since a browser would otherwise share one cookie among the servers of a host.
func cookieName(r *http.Request) string {
	return "bulkhead_console" + (&url.URL{Host: r.Host}).Port()
}

// SignInPath is where a link with that code leads, below the server's address.
func SignInPath(code secrets.Value) string { return "/?signin=" + code.Reveal() }

type signInLink struct {
	Path      string    `json:"path" doc:"Below the server's address"`
	PublicURL string    `json:"public_url,omitempty"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (s *Server) addConsole() {
	s.handleRaw(route{method: http.MethodGet, path: "/", summary: "The console", rule: open("home")}, s.home)
	for action, path := range map[string]string{"console.file": "/console/{file}", "console.part": "/console/{kind}/{file}", "console.module": "/console/{kind}/{folder}/{file}"} {
		s.handleRaw(route{method: http.MethodGet, path: path, summary: "A file of the console", rule: open(action)},
			func(w http.ResponseWriter, r *http.Request) error {
				if !console.Serve(w, r, r.URL.Path[len("/console/"):]) {
					return fault.New(fault.NotFound, "route_not_found", "the console has no such file")
				}
				return nil
			})
	}
	people := []tokens.Role{tokens.Viewer, tokens.Owner, tokens.Chat}
	s.handleRaw(route{method: http.MethodGet, path: sessionRoute, summary: "Say whether the console's cookie is good", rule: open("console.session")},
		func(w http.ResponseWriter, r *http.Request) error {
			err := s.authenticate(r.Context(), r, &call{})
			if err != nil && !errors.Is(err, tokens.ErrUnknown) && fault.As(err) == nil {
				return err
			}
			writeJSON(w, http.StatusOK, map[string]bool{"signed_in": err == nil})
			return nil
		})
	s.handleRaw(route{method: http.MethodPost, path: sessionRoute, summary: "Exchange {token}, or {link} with a link's code, for the console's cookie", rule: open("console.sign_in")}, s.signIn)
	s.handleRaw(route{method: http.MethodDelete, path: sessionRoute, summary: "End the console's cookie", status: http.StatusNoContent, rule: allow("console.sign_out", people...)},
		func(w http.ResponseWriter, r *http.Request) error {
			if token := callOf(r.Context()).token; token.SignIn != "" {
				if err := s.options.Tokens.SignOut(r.Context(), token); err != nil {
					return err
				}
			}
			s.setCookie(w, r, "", -1)
			w.WriteHeader(http.StatusNoContent)
			return nil
		})
	handle(s, route{method: http.MethodPost, path: "/api/v1/console/links", summary: "Make a one-time link that signs in to the console as the caller",
		status: http.StatusCreated, rule: allow("console.link", people...).audited()},
		func(ctx context.Context, _ *none) (*answer[signInLink], error) {
			code, err := s.options.Tokens.NewLink(ctx, callOf(ctx).token)
			return reply(signInLink{Path: SignInPath(code), PublicURL: s.options.PublicURL, ExpiresAt: time.Now().UTC().Add(tokens.LinkLife)}, err)
		})
	handle(s, route{method: http.MethodGet, path: "/api/v1/profile-names", summary: "List the name of every profile, in one page", rule: allow("profile.names", tokens.Viewer)},
		func(context.Context, *none) (*answer[page[string]], error) {
			names := page[string]{Items: []string{}}
			for _, info := range s.options.Registry.List() {
				names.Items = append(names.Items, info.Name)
			}
			return reply(names, nil)
		})
}

// home spends a sign-in link, and then leaves it out of the address bar.
func (s *Server) home(w http.ResponseWriter, r *http.Request) error {
	code := r.URL.Query().Get("signin")
	if code == "" {
		console.Serve(w, r, console.Page)
		return nil
	}
	next, err := s.followLink(w, r, secrets.NewValue(code))
	if err == nil {
		w.Header().Set("Location", next)
		w.WriteHeader(http.StatusSeeOther)
	}
	return err
}

func (s *Server) followLink(w http.ResponseWriter, r *http.Request, code secrets.Value) (next string, err error) {
	// A page that sends a browser to its author's link would get what is then typed. Over plain HTTP, a browser does not say who sent it.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "none" && (site != "" || r.Header.Get("Upgrade-Insecure-Requests") != "") {
		return "/#/link/" + url.PathEscape(code.Reveal()), nil
	}
	token, err := s.options.Tokens.Redeem(r.Context(), code)
	if errors.Is(err, tokens.ErrUnknown) {
		return "/#/link-expired", nil
	} else if err != nil {
		return "", err
	}
	return "/", s.startSession(w, r, token)
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	if err := fromConsole(r); err != nil {
		return err
	}
	var given struct{ Token, Link string }
	body, err := readBody(w, r, 4<<10)
	if err != nil {
		return err
	}
	if decodeJSON(body, &given) != nil {
		return fault.New(fault.Malformed, "invalid_request", `the body must be {"token": "..."}`)
	}
	check := s.options.Tokens.Verify
	if given.Link != "" {
		check = s.options.Tokens.Redeem
	}
	token, err := check(r.Context(), secrets.NewValue(cmp.Or(given.Link, given.Token)))
	if err != nil {
		return err
	}
	if token.Role == tokens.Metrics {
		return fault.New(fault.Forbidden, "forbidden", "a token with the role metrics can only read /metrics")
	}
	if err := s.startSession(w, r, token); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) startSession(w http.ResponseWriter, r *http.Request, token tokens.Token) error {
	entry := audit.Entry{Actor: "token:" + token.ID, Action: "console.sign_in", Profile: token.Profile, ProfileID: token.ProfileID, Outcome: audit.Done}
	if err := s.options.Audit.Record(r.Context(), &entry); err != nil {
		return err
	}
	value, err := s.options.Tokens.NewCookie(r.Context(), token)
	if err == nil {
		s.setCookie(w, r, value.Reveal(), int(tokens.CookieLife.Seconds()))
	}
	return err
}

func (s *Server) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	public, _ := url.Parse(s.options.PublicURL) // the command line has checked it
	secure := r.URL.Scheme == "https" || public.Scheme == "https" && public.Host == r.Host
	http.SetCookie(w, &http.Cookie{Name: cookieName(r), Value: value, Path: "/api/", MaxAge: maxAge, HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode})
}

// cookieOf returns the console's cookie, unless another site's page may have caused the request.
// SameSite alone would let through a page on another port or subdomain.
func cookieOf(r *http.Request) (string, error) {
	cookie, err := r.Cookie(cookieName(r))
	switch {
	case err != nil:
		return "", nil //nolint:nilerr // there is none
	case r.Header.Get("Upgrade") != "":
		if !hasOwnOrigin(r) {
			return "", crossSite()
		}
	case r.Method != http.MethodGet:
		return cookie.Value, fromConsole(r)
	}
	return cookie.Value, nil
}

func fromConsole(r *http.Request) error {
	if r.Header.Get(consoleHeader) == "" || r.Header.Get("Origin") != "" && r.Header.Get("Sec-Fetch-Site") != "same-origin" && !hasOwnOrigin(r) {
		return crossSite()
	}
	return nil
}

func hasOwnOrigin(r *http.Request) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && origin.Host != "" && isOwnOrigin(origin, r)
}

func crossSite() error {
	return fault.New(fault.Forbidden, "cross_site_request", "the console's cookie counts only in the console's own requests; other programs send a token. Behind a proxy, pass the Host header on")
}
