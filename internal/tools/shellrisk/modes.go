package shellrisk

import (
	"strings"

	"bulkhead/internal/lazy"
)

var (
	worldWritableMode = lazy.Regexp(`^[+=]?[0-7]*[2367]$|(^|,)[ugo]*[oa][ugoa]*([-+=][rwxXst]*)*[+=][rxXst]*w`)
	setIDMode         = lazy.Regexp(`^0*[2-7][0-7]{3}$|[+=][rwxXt]*s`)
)

func (r *reader) checkModes(c call) {
	if !oneOf(c.name, "chmod chown chgrp") {
		return
	}
	o := parse(c.args, "")
	setting, files := o.verb()
	r.flagIf(o.has("-R --recursive"), ownsTree)
	if c.name == "chmod" {
		r.flagIf(worldWritableMode.MatchString(setting), worldWritable)
		r.flagIf(setIDMode.MatchString(setting), setsID)
	} else {
		user, _, _ := strings.Cut(setting, ":")
		r.flagIf(user == "root" || user == "0", givesToRoot)
	}
	r.writeAll(files)
}
