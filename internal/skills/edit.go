package skills

import (
	"bytes"
	"cmp"
	"strings"

	"bulkhead/internal/tools"
	"bulkhead/secrets"
)

// edit is one call of skill_manage.
type edit struct {
	Action       string  `json:"action"`
	Name         string  `json:"name"`
	Content      *string `json:"content"`
	OldString    string  `json:"old_string"`
	NewString    *string `json:"new_string"`
	ReplaceAll   bool    `json:"replace_all"`
	FilePath     string  `json:"file_path"`
	FileContent  *string `json:"file_content"`
	AbsorbedInto string  `json:"absorbed_into"`

	sight    sight
	scrubber *secrets.Scrubber
}

// prepare checks that the action has its arguments.
func (e *edit) prepare(session string) error {
	e.Name, e.AbsorbedInto = strings.TrimSpace(e.Name), strings.TrimSpace(e.AbsorbedInto)
	e.sight = sight{session, e.Name, pathIn(e.FilePath)}
	var missing string
	switch e.Action {
	case "create", "edit":
		if e.Content == nil && e.Action == "edit" {
			missing = "content"
		} else if e.sight.path != MainFile {
			return tools.Refuse("%s is for %s; use write_file for another file", e.Action, MainFile)
		}
	case "patch":
		if e.OldString == "" || e.NewString == nil {
			missing = "old_string and new_string"
		}
	case "write_file":
		if e.Content = cmp.Or(e.FileContent, e.Content); e.FilePath == "" || e.Content == nil {
			missing = "file_path and file_content"
		}
	case "remove_file":
		if e.sight.path == MainFile {
			missing = "a file_path other than " + MainFile
		}
	case "delete":
		if e.sight.path != MainFile {
			return tools.Refuse("delete archives the whole skill; use remove_file for one file")
		}
	default:
		return tools.Refuse("action must be create, edit, patch, delete, write_file or remove_file")
	}
	if missing != "" {
		return tools.Refuse("%s needs %s", e.Action, missing)
	}
	return checkName(e.Name)
}

// checkSecrets looks at a file as it would be saved, since a patch can complete a secret.
// A whole one reaches the tool scrubbed, and would leave a skill that cannot work.
func (e edit) checkSecrets(before, after []byte) error {
	mark := []byte(secrets.Value{}.String())
	text := e.Name + "\n" + e.sight.path + "\n" + string(after)
	if e.scrubber.Scrub(text) != text || bytes.Count(after, mark) > bytes.Count(before, mark) {
		return tools.Refuse("not saved: the file would hold the value of a secret, or %s in place of one; name its environment variable instead", mark)
	}
	return nil
}

// apply changes one file of the version that is current inside the transaction, so no other session's edit is lost.
func (e edit) apply(c *change) (text string, err error) {
	if !c.now.inUse() {
		return "", gone(e.Name, c.now)
	}
	d := &draft{description: c.now.Description}
	if d.manifest, err = c.manifest(e.Name, c.now.Version); err != nil {
		return "", err
	}
	at := e.sight.path
	before, exists := d.manifest[at]
	outdated, err := e.sight.outdated(c.tx, before.Digest)
	switch {
	case err != nil:
		return "", err
	case !exists && e.Action != "write_file":
		return "", noSuchFile(e.Name, at, d.manifest)
	case exists && outdated && e.Action != "patch":
		return "", tools.Refuse("not saved: %s was changed elsewhere since you saw it; read it again with skill_view, and keep that change in yours", at)
	case e.Action == "remove_file":
		delete(d.manifest, at)
	default:
		if err := e.write(c.reader, d, before); err != nil {
			return "", err
		}
	}
	saved, err := c.save(d, c.now.Origin, e.Action)
	if err != nil || outdated && e.Action == "patch" { // the session has still not seen the other change
		return report(saved), err
	}
	return report(saved), e.sight.record(c.tx, d.manifest[at].Digest)
}

func (e edit) write(r reader, d *draft, before entry) (err error) {
	var old, data []byte
	if before.Size > 0 {
		if old, err = d.content(r, before); err != nil {
			return err
		}
	}
	if e.Action != "patch" {
		data = []byte(*e.Content)
	} else if data, err = patch(e.sight.path, old, e.OldString, *e.NewString, e.ReplaceAll); err != nil {
		return err
	}
	if err := e.checkSecrets(old, data); err != nil {
		return err
	}
	if err := d.set(e.Name, e.sight.path, File{data, cmp.Or(before.Mode, usualMode(data))}); err != nil {
		return err
	}
	return d.manifest.check()
}
