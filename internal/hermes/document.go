package hermes

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/lazy"
	"bulkhead/profiles"
)

// section is a part of a profile's document. What is nil or empty text in it is not set.
type section = map[string]any

// tidy removes what is not set, and any secret that has found its way into a text.
func (p *Profile) tidy(value any) any {
	switch v := value.(type) {
	case string:
		if v == "" {
			return nil
		}
		return p.blank("the settings", v)
	case []string:
		if v == nil {
			return nil
		}
		items := []any{}
		for _, item := range v {
			items = append(items, p.blank("the settings", item))
		}
		return items
	case []any:
		if len(v) == 0 {
			return nil
		}
		for i := range v {
			v[i] = p.tidy(v[i])
		}
	case section:
		for key := range v {
			if v[key] = p.tidy(v[key]); v[key] == nil {
				delete(v, key)
			}
		}
		if len(v) == 0 {
			return nil
		}
	}
	return value
}

// wholePart matches the parts that would mean something else with a key missing.
var wholePart = lazy.Regexp(`^(channels\.\w+\.routes\[\d+\]|fallbacks\[\d+\]|(?:webhooks|mcp_servers)\.[^.\[]+)`)

const maxRepairs = 200

// encode leaves out each part of the document that Bulkhead would refuse, so that one odd setting does not cost the profile.
func (p *Profile) encode() error {
	p.tidy(p.document)
	for repairs := 0; ; repairs++ {
		data, err := json.Marshal(p.document)
		if err != nil {
			return err
		}
		problems := profiles.CheckDocument(data)
		if len(problems) == 0 {
			p.Document = string(data)
			return nil
		}
		path, message := problems[0].Path, problems[0].Message
		if part := wholePart.FindString(path); part != "" {
			path, message = part, strings.TrimSpace(strings.TrimPrefix(path[len(part):], ".")+" "+message)
		}
		if strings.Contains(message, "${") {
			message = "it has a ${...} that .env does not set"
		}
		switch {
		case path == "" || path == "name" || repairs == maxRepairs:
			return fmt.Errorf("%s: its settings cannot be used: %s", p.dir, p.scrub(problems[0].Path+" "+message))
		case slices.Contains([]string{"model", "model.provider", "model.name", "model.base_url", "model.api_key_secret"}, path):
			p.document["model"] = p.missingModel("", path+": "+message)
		default:
			p.note("left out: the new setting %s: %s", path, message)
			without(p.document, strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }))
		}
	}
}

// without removes the value at a path, or else the nearest one around it. It returns nil if that is the value itself.
func without(value any, path []string) any {
	if len(path) == 0 {
		return nil
	}
	switch v := value.(type) {
	case section:
		if v[path[0]] == nil {
			return nil
		} else if v[path[0]] = without(v[path[0]], path[1:]); v[path[0]] == nil {
			delete(v, path[0])
		}
		return v
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(v) && len(v) > 1 {
			return slices.Delete(v, i, i+1)
		}
	}
	return nil
}

// Meet is for a profile that the server has already, and whose document is kept. It notes what that lacks.
func (p *Profile) Meet(current []byte) {
	kept := recordOf(decoded(string(current)))
	paths := differences("", decoded(p.Document), map[string]any(kept))
	if len(paths) > 0 {
		p.note("not applied, since the profile is here already and keeps its settings: %s. Set them yourself, or delete the profile and import again", strings.Join(paths, ", "))
	}
	for name := range p.webhooks {
		if len(differences("", recordOf(decoded(p.Document)).child("webhooks")[name], kept.child("webhooks")[name])) > 0 {
			p.notes = slices.DeleteFunc(p.notes, func(note string) bool { return note == p.webhookNote(name) })
		}
	}
}

// differences lists the paths of wanted that kept lacks, or has otherwise.
func differences(path string, wanted, kept any) (paths []string) {
	parts := recordOf(wanted)
	if parts == nil || kept == nil && strings.Contains(path, ".") {
		if wanted == profiles.HeldToken || reflect.DeepEqual(wanted, kept) { // a start replaces that name
			return nil
		}
		return []string{path}
	}
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		paths = append(paths, differences(strings.TrimPrefix(path+"."+key, "."), parts[key], recordOf(kept)[key])...)
	}
	return paths
}

var notInLabel = lazy.Regexp(`[^A-Za-z0-9_-]`)

const nameTaken = "an earlier one has the same name, once all but letters, digits and - are written as _"

// label makes a name fit for a key of the document.
func label(name string) string { return notInLabel.ReplaceAllString(name, "_") }
