package profiles

import (
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var (
	namePattern    = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	secretPattern  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
	labelPattern   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	releasePattern = regexp.MustCompile(`^[\w.-]+/[\w.-]+@\S+$`)
	hex32Pattern   = regexp.MustCompile(`^[0-9A-Fa-f]{64}$`)
	hostPattern    = regexp.MustCompile(`^([\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d+))?$`)
	userPattern    = regexp.MustCompile(`^\d{1,20}$`)
	chatPattern    = regexp.MustCompile(`^-?\d{1,20}(:\d{1,20})?$`)
	personPattern  = regexp.MustCompile(`^((telegram|discord):\d{1,20}|slack:[A-Z0-9_]{1,32}|token:[a-z0-9]{1,32})$`)
	slackUser      = regexp.MustCompile(`^[A-Z0-9_]{1,32}$`)
	slackChat      = regexp.MustCompile(`^[A-Z0-9_]{1,32}(:[\d.]{1,32})?$`)
)

// ValidName reports whether name can be a profile's name.
func ValidName(name string) bool { return namePattern.MatchString(name) }

// ValidSecretName reports whether name can be a secret's name.
func ValidSecretName(name string) bool { return secretPattern.MatchString(name) }

const maxTextBytes = 4096

// textRule says what is wrong with the text at path under the named rule, or "". It never repeats the text.
func textRule(rule, text, path string) string {
	switch {
	case rule == "verbatim":
		return unless(!strings.ContainsRune(text, 0), "cannot hold a NUL character")
	case text == "":
		return unless(rule == "secret_or_none", "is empty; give a value or remove it")
	case len(text) > maxTextBytes:
		return "is over the limit of " + strconv.Itoa(maxTextBytes) + " bytes"
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }):
		return "holds a line break or an invisible character; type it again on one line"
	case strings.IndexAny(text, "“”‘’„«") == 0:
		return "starts with a typographic quote; use straight quotes or none"
	}
	onSlack := strings.HasPrefix(path, "channels.slack.")
	switch rule {
	case "name":
		return unless(ValidName(text), "want up to 64 lower-case letters, digits, - and _, starting with a letter or digit")
	case "label":
		return unless(labelPattern.MatchString(text), "want a name of up to 64 letters, digits, ., - and _, starting with a letter or digit")
	case "secret", "secret_or_none":
		return unless(ValidSecretName(text) && !looksLikeKey(text),
			"want the name of a secret (letters, digits and _, such as MODEL_KEY), never its value; store the value with `bulkhead secret set`")
	case "variable", "granted_variable":
		if rule == "granted_variable" && isServerVariable(text) {
			return "names one of the server's own credentials, which no profile may read"
		}
		return unless(ValidSecretName(text) && !looksLikeKey(text), "want the name of an environment variable (letters, digits and _), never its value")
	case "absolute_path":
		return unless(filepath.IsAbs(text), "want an absolute path, starting with /")
	case "timezone":
		_, err := time.LoadLocation(text)
		return unless(err == nil && text != "Local", "unknown time zone; want an IANA name such as Europe/Berlin or UTC")
	case "url":
		return urlRule(text, "http", "https")
	case "socket_url":
		return urlRule(text, "http", "https", "ws", "wss")
	case "address":
		return unless(validAddress(text), "want HOST, HOST:PORT or a range such as 10.0.0.0/8, with no scheme or path")
	case "release":
		return unless(releasePattern.MatchString(text), "want OWNER/REPO@TAG")
	case "hex32":
		return unless(hex32Pattern.MatchString(text), "want 64 hexadecimal digits")
	case "user":
		return userRule(text, onSlack)
	case "person":
		return unless(personPattern.MatchString(text), "want a person as PLATFORM:USER_ID, such as telegram:1001, or as token:TOKEN_ID")
	case "chat":
		if onSlack {
			return unless(slackChat.MatchString(text), "want a channel's id, such as C0123ABCD, or CHANNEL:THREAD")
		}
		return unless(chatPattern.MatchString(text), "want a chat's numeric id, or CHAT:THREAD; or send /sethome in that chat")
	}
	return ""
}

func unless(ok bool, message string) string {
	if ok {
		return ""
	}
	return message
}

func isServerVariable(name string) bool {
	switch strings.TrimSuffix(name, "_FILE") {
	case "BULKHEAD_MASTER_KEY", "BULKHEAD_NEW_MASTER_KEY", "BULKHEAD_ADMIN_TOKEN", "BULKHEAD_DATABASE", "BULKHEAD_TOKEN", "PGPASSWORD":
		return true
	}
	return false
}

func urlRule(text string, schemes ...string) string {
	u, err := url.Parse(text)
	switch {
	case err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || strings.Contains(text, " "):
		return "want a URL that starts with " + strings.Join(schemes, ":// or ") + "://"
	case u.User != nil:
		return "a URL may not hold a user name or password; keep credentials in a secret"
	}
	return unless(validPort(u.Port()), "want a port from 1 to 65535")
}

func validAddress(text string) bool {
	if host := hostPattern.FindStringSubmatch(text); host != nil {
		return validPort(host[2])
	}
	_, notAddress := netip.ParseAddr(text)
	_, notRange := netip.ParsePrefix(text)
	return notAddress == nil || notRange == nil
}

func validPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && number > 0
}

func userRule(text string, onSlack bool) string {
	want, pattern := `want a numeric user id, or "*" for everyone`, userPattern
	if onSlack {
		want, pattern = `want a member id such as U0123ABCD, or "*" for everyone`, slackUser
	}
	switch {
	case text == "*" || pattern.MatchString(text):
		return ""
	case text[0] == '@':
		return want + "; an @name is not accepted, because it can pass to another person"
	case text[0] == '-':
		return want + "; a negative id is a group's, so list the people in it"
	}
	return want
}
