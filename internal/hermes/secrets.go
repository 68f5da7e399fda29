package hermes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"bulkhead/internal/lazy"
	"bulkhead/profiles"
)

var (
	credentialName = lazy.Regexp(`(?i)(^|[_.-])(\w*key|\w*token|\w*secret|pass|\w*password|\w*passwd|passphrase|passcode|pw|psk|otp|salt|jwt|bearer|pat|pin|auth|authorization|credentials?|creds|dsn|cookie)s?($|[_.=-])|[\w-]pwd|^(?-i:pwd)$|^[a-z]*pass$`)
	// Hermes's own settings, and those of the system.
	settingName = lazy.Regexp(`^(HERMES|TERMINAL|BROWSER|GATEWAY|API_SERVER|WEBHOOK|TIRITH|TELEGRAM|DISCORD|SLACK)_|` +
		`_(ALLOWED_USERS|BASE_URL|MODEL|ENABLED|DEBUG)$|^(PATH|HOME|TZ|LANG|TMPDIR|MESSAGING_CWD)$`)
	plainValue = lazy.Regexp(`^(?i:-?[\d.]+|true|false|yes|no|on|off|https?://[^/?]+(/[a-z/]*\d?/?)?|[/~][\w/. -]*)$`)
	// An email address, or a host's name.
	addressValue = lazy.Regexp(`^([\w.+-]+@)?([a-z\d-]+\.)+[a-z]{2,}(:\d+)?$`)
	wordsValue   = lazy.Regexp(`^[\pL ,.'’&]+$`)
	longNumber   = lazy.Regexp(`^\d{6,}$`)
	// The last word of a name that says what its value is.
	ordinaryName = lazy.Regexp(`(?i)(^|_)(\w*name|user|e?mail|address|host|domain|region|city|country|location|title|lang|language|locale|timezone|currency|phone|` +
		`env|mode|level|format|dir|path|file|port|timeout|ms|seconds|size|bytes|limit)$`)
	letterRun = lazy.Regexp(`[A-Za-z\d]{12,}`)
	randomRun = lazy.Regexp(`\d[A-Za-z]+\d|\d{6}|([a-z][A-Z]+){3}|[a-z]{24}`)
	urlTail   = lazy.Regexp(`://[^/?#\s]*([^\s"']*)`)
	urlToken  = lazy.Regexp(`[\w+%~-]{12,}|\d{8,}`)
	// A URL can carry a credential as its user, in its query or as a part of its path.
	urlCredential = lazy.Regexp(`(?i)://[^/\s]*@|[?&][\w.-]*(key|token|secret|pass|auth|sig)[\w.-]*=|bearer\s|[0-9a-f]{8}-([0-9a-f]{4}-){3}[0-9a-f]{12}`)
)

// holdsToken looks for something made at random, also in a URL's path or query.
func holdsToken(text string) bool {
	for _, url := range urlTail.FindAllStringSubmatch(text, -1) {
		if slices.ContainsFunc(urlToken.FindAllString(url[1], -1), func(part string) bool { return strings.Trim(part, "abcdefghijklmnopqrstuvwxyz_-") != "" }) {
			return true
		}
	}
	return slices.ContainsFunc(letterRun.FindAllString(text, -1), randomRun.MatchString)
}

// isOrdinary reports whether a variable is surely no credential, so that a document may show it.
func isOrdinary(name, value string) bool {
	switch {
	case credentialName.MatchString(name) || seemsSecret(value):
		return false
	case addressValue.MatchString(value):
		return true
	case ordinaryName.MatchString(name):
		return plainValue.MatchString(value) || !holdsToken(value)
	}
	return plainValue.MatchString(value) && !longNumber.MatchString(value) && !holdsToken(value)
}

// readEnv takes each variable for a secret, unless it is plainly something else: a secret's value is hidden wherever it turns up.
func (p *Profile) readEnv() error {
	text, err := p.text(".env")
	if err != nil {
		return err
	}
	var warnings []string
	if p.env, warnings, err = parseEnv(text); err != nil {
		return fmt.Errorf("%s %w", p.at(".env"), err)
	}
	for _, warning := range warnings {
		p.note("%s %s", p.at(".env"), warning)
	}
	for name, v := range p.env {
		harmless := !seemsSecret(v.value) && (plainValue.MatchString(v.value) || wordsValue.MatchString(v.value) && !holdsToken(v.value))
		if credentialName.MatchString(name) || !settingName.MatchString(name) && !harmless && !isOrdinary(name, v.value) {
			p.keepVariable(name)
		}
	}
	return nil
}

// keepVariable stores a variable as a secret, and reports whether it could.
func (p *Profile) keepVariable(name string) bool {
	value := p.env[name].value
	if strings.TrimSpace(value) == "" || !profiles.ValidSecretName(name) || profiles.LooksLikeKey(name) {
		return false
	}
	p.setSecret(name, value)
	return true
}

func (p *Profile) setSecret(name, value string) {
	p.hide(name, value)
	p.Secrets[name] = value
}

// variable is for one that becomes a setting.
func (p *Profile) variable(name string) string {
	p.settled[name] = true
	return strings.TrimSpace(p.env[name].value)
}

// secretFor returns the name of a secret for a setting's text. One that has to be made is named after the words.
func (p *Profile) secretFor(raw, value string, words ...string) string {
	if only := configReference.FindStringSubmatch(raw); only != nil && only[0] == strings.TrimSpace(raw) {
		p.keepVariable(only[1])
		return only[1]
	} else if value == "" {
		return ""
	}
	base := strings.ToUpper(strings.ReplaceAll(label(strings.Join(words, "_")), "-", "_"))
	if !profiles.ValidSecretName(base) || profiles.LooksLikeKey(base) {
		base = "IMPORTED_KEY"
	}
	name := base
	for n := 2; p.Secrets[name] != value && (p.Secrets[name] != "" || p.env[name].line != 0); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	p.setSecret(name, value)
	return name
}

// secret moves a setting that holds a key, or refers to one, out of the document. It is empty if that is not set.
func (p *Profile) secret(s setting, words ...string) string {
	return p.secretFor(s.raw(), s.text(), words...)
}

// holdsSecret errs on the side of yes.
func (p *Profile) holdsSecret(text string) bool { return p.scrub(text) != text || seemsSecret(text) }

func seemsSecret(text string) bool {
	return urlCredential.MatchString(text) || profiles.LooksLikeKey(text)
}

// public is the text of a setting that is to go into the document, and whether it can.
func (p *Profile) public(s setting) (text string, safe bool) {
	text = s.text()
	for _, reference := range configReference.FindAllStringSubmatch(s.raw(), -1) {
		name, value := reference[1], p.env[reference[1]].value
		if p.Secrets[name] != "" || value != "" && !settingName.MatchString(name) && !isOrdinary(name, value) { // it may be too short to be recognised
			return text, false
		}
	}
	return text, !p.holdsSecret(text)
}

// unusedVariables lists those that are neither settings nor secrets here.
func (p *Profile) unusedVariables() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(p.env)) {
		v := p.env[name]
		if p.settled[name] || v.value == "" || p.Secrets[name] != "" && !strings.HasPrefix(name, "API_SERVER_") {
			continue
		}
		if !profiles.ValidSecretName(name) || profiles.LooksLikeKey(name) {
			name = fmt.Sprint("line ", v.line, ", whose name cannot be a secret's")
		}
		names = append(names, p.at(".env")+": "+name)
	}
	return names
}
