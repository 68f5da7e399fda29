package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"bulkhead/api"
	"bulkhead/internal/fault"
	"bulkhead/internal/metrics"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// doctor is one round of checks.
type doctor struct {
	*App
	timeout time.Duration // of each
	found   []api.Diagnosis
}

func (d *doctor) sound(check, format string, args ...any) {
	d.found = append(d.found, api.Diagnosis{Check: check, Level: api.Sound, Detail: fmt.Sprintf(format, args...)})
}

func (d *doctor) warn(check string, detail any, fix string) {
	d.report(check, api.Warning, detail, fix)
}
func (d *doctor) fail(check string, detail any, fix string) {
	d.report(check, api.Failure, detail, fix)
}

func (d *doctor) report(check, level string, detail any, fix string) {
	d.found = append(d.found, api.Diagnosis{Check: check, Level: level, Detail: fmt.Sprint(detail), Fix: fix})
}

func (d *doctor) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d.timeout, fault.New(fault.Upstream, "timeout", "no good answer in %v", d.timeout))
}

func (d *doctor) run(ctx context.Context, checks ...func(context.Context)) {
	for _, check := range checks {
		limited, cancel := d.limited(ctx)
		check(limited)
		cancel()
	}
}

// scrubbed is for the operator's eyes: it uses the secrets of every profile.
func (d *doctor) scrubbed() []api.Diagnosis {
	for i := range d.found {
		d.found[i].Detail = d.scrubber.Scrub(d.found[i].Detail)
	}
	return d.found
}

func (a *App) doctorOptions() api.DoctorOptions {
	a.node.Answer(topicMarker, a.answerMarker)
	return api.DoctorOptions{Server: a.examineServer, Profile: a.examineProfile}
}

func (a *App) examineServer(ctx context.Context, names []string, timeout time.Duration) []api.Diagnosis {
	d := &doctor{App: a, timeout: timeout}
	if !a.offline { // or else Examine has done these, before the folder was opened
		d.checkFolder()
		state := d.checkDatabase(ctx)
		d.checkKeys(ctx, state)
		d.checkCertificate()
		d.checkConfig(ctx, state)
		if state == current {
			d.run(ctx, d.checkNodes)
		}
	}
	for _, name := range a.vault.DamagedShared() {
		d.fail("secrets", "the shared secret "+name+" cannot be decrypted", "run `bulkhead secret set --shared "+name+"`, or restore a backup")
	}
	d.checkPrograms(ctx, names)
	return d.scrubbed()
}

// Examine checks what a server would need to start with config, and neither locks nor changes the folder.
// If Reach could open it without setting up or migrating anything, that is ready for the other checks.
func Examine(ctx context.Context, config Config, timeout time.Duration) (found []api.Diagnosis, ready bool) {
	a := &App{config: config, offline: true, folder: &folder{dir: config.DataDir}, metrics: metrics.New(), log: slog.New(slog.DiscardHandler)}
	a.scrubber.Add(config.Database)
	work := spawn.NewGroup(ctx, nil)
	defer work.Stop(nil)
	ctx = work.Attach(ctx)

	d := &doctor{App: a, timeout: timeout}
	writable, state := d.checkFolder(), unreadable
	if d.openDatabase(ctx) {
		defer a.db.Close()
		state = d.checkDatabase(ctx)
	}
	keyed := d.checkKeys(ctx, state)
	d.checkCertificate()
	d.checkListen()
	d.checkConfig(ctx, state)
	if state == current {
		d.run(ctx, d.checkNodes)
	}
	if ready = writable && keyed && state == current; !ready {
		launcher, err := sandbox.New(sandbox.Options{Path: config.Getenv("PATH")})
		if err != nil {
			d.fail("sandbox", err, "allow the server the prctl system call")
		} else {
			d.judgeSandbox(launcher.Try("auto"), "auto", nil)
		}
	}
	return d.scrubbed(), ready
}

func (d *doctor) openDatabase(ctx context.Context) bool {
	url := d.config.Database.Reveal()
	switch {
	case url == "" && d.folder.has(postgresFile):
		d.fail("database", "the data of "+d.folder.dir+" is kept in PostgreSQL, and no URL was given", "give the server's --database, or BULKHEAD_DATABASE")
		return false
	case url == "" && d.lacks(databaseFile):
		d.warn("database", "there is none in "+d.folder.dir+" yet", "run `bulkhead init` or `bulkhead serve`; if there should be one, correct --data or run `bulkhead restore`")
		return false
	}
	ctx, cancel := d.limited(ctx)
	defer cancel()
	db, err := store.Open(ctx, store.Options{Path: d.folder.path(databaseFile), URL: url, LeaseTTL: DefaultLeaseTTL, Metrics: d.metrics, Log: d.log})
	if d.db = db; err != nil && url != "" {
		d.fail("database", err, "start PostgreSQL, or correct the host, user, password and name in --database")
	} else if err != nil {
		d.fail("database", err, fixSQLite(err))
	}
	return err == nil
}

// checkKeys reports whether a server could start with them.
func (d *doctor) checkKeys(ctx context.Context, state condition) (usable bool) {
	const giveKey = "give the original key in " + masterKeyVariable + " or " + masterKeyVariable + "_FILE; without it no stored secret can be read"
	key, source, err := d.findMasterKey()
	if err == nil && source != "" && state != unreadable {
		limited, cancel := d.limited(ctx)
		defer cancel()
		err = secrets.Verify(limited, d.db, key)
	}
	switch {
	case errors.Is(err, secrets.ErrWrongMasterKey):
		d.fail("master key", "the key in "+source+" is not the one that this database was encrypted with", giveKey)
	case store.Failed(err), err == nil && source != "" && state == unreadable:
		d.warn("master key", "the key in "+source+" cannot be compared with a database", "see to the database first")
	case err != nil:
		d.fail("master key", err, "give the key, 32 bytes in base64, in one of "+masterKeyVariable+" and "+masterKeyVariable+"_FILE, where the server's user can read it")
	case source == "" && state > blank:
		d.fail("master key", "the database is encrypted, and "+d.folder.path(masterKeyFile)+" is missing", "put that file back, or "+giveKey)
	case source != "":
		d.sound("master key", "the key in %s fits the database", source)
		usable = true
	}
	d.checkMode("master key", source)
	token, source, err := d.findKey(adminTokenVariable, AdminTokenFile)
	if err != nil {
		d.fail("admin token", err, "give the token in one of "+adminTokenVariable+" and "+adminTokenVariable+"_FILE, where the server's user can read it")
	} else if source != "" && len(token.Reveal()) < minTokenBytes {
		d.warn("admin token", "the token in "+source+" is short enough to guess", "replace it with one from `openssl rand -hex 32`, and restart the server")
	}
	d.checkMode("admin token", source)
	return usable && err == nil
}

func (d *doctor) checkCertificate() {
	if d.config.TLSCert == "" {
		if d.listener != nil && !d.listener.Addr().(*net.TCPAddr).IP.IsLoopback() && len(d.config.TrustedProxies) == 0 {
			d.warn("tls", "the server listens on "+d.Address()+", where tokens travel unencrypted", "give it --tls-cert and --tls-key, or put a proxy with TLS in front and name that in --trusted-proxy")
		}
		return
	}
	const renew = "renew it in the same files; the server takes it up without a restart"
	files, err := loadCertificate(d.config.TLSCert, d.config.TLSKey)
	if err != nil {
		d.fail("tls", err, "correct the two files; a running server keeps its last good pair, but none starts with these")
		return
	}
	leaf := files.pair.Leaf
	if err := validity(files.pair); err != nil {
		d.fail("tls", err, renew)
	} else if time.Until(leaf.NotAfter) < min(14*24*time.Hour, leaf.NotAfter.Sub(leaf.NotBefore)/6) { // later than clients of ACME renew
		d.warn("tls", "the certificate expires at "+leaf.NotAfter.Format(time.RFC3339), renew)
	} else {
		d.sound("tls", "the certificate is valid until %s", leaf.NotAfter.Format(time.RFC3339))
	}
	d.checkMode("tls", d.config.TLSKey)
}

func (d *doctor) checkListen() {
	if d.config.Listen == "" {
		return
	}
	listener, err := net.Listen("tcp", d.config.Listen)
	if err != nil {
		d.fail("listen", err, "stop what has that port, or choose another address with --listen")
		return
	}
	_ = listener.Close() // it accepted nothing
	d.sound("listen", "%s is free", d.config.Listen)
}
