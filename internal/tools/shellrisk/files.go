package shellrisk

import (
	"path"
	"slices"
	"strings"
)

const (
	systemFolders = "bin boot dev etc lib lib32 lib64 opt proc sbin sys usr var System Library"
	keyFiles      = ".ssh .gnupg .aws .kube .netrc .git-credentials .pgpass authorized_keys"
	startupFiles  = ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin .kshrc .cshrc .tcshrc config.fish"
	maxPath       = 4096
)

// resolve returns a file's clean path, from the last folder that the command changed to.
func (r *reader) resolve(file word) string {
	if strings.HasPrefix(file.text, "/") || strings.HasPrefix(file.text, "~") || len(r.dir) > maxPath || !r.spend(len(r.dir)) {
		return path.Clean(file.text)
	}
	return path.Join(r.dir, file.text)
}

// write checks a file that is changed, moved or deleted.
func (r *reader) write(file word) {
	name := r.resolve(file)
	if oneOf(name, "/dev/null /dev/stdout /dev/stderr /dev/tty /dev/fd/1 /dev/fd/2") {
		return
	}
	r.writes.addFiles(file)
	among := func(part, list string) bool {
		if !file.wildcard || strings.Trim(part, "*") == "" {
			return oneOf(part, list)
		}
		return slices.ContainsFunc(strings.Fields(list), func(listed string) bool {
			matches, _ := path.Match(part, listed)
			return matches && (part[0] == '.') == (listed[0] == '.')
		})
	}
	parts := strings.Split(name, "/")
	// A path that climbs far enough reaches the root from anywhere.
	if below := strings.TrimLeft(name, "./"); path.IsAbs(name) || strings.HasPrefix(name, "../../") {
		top, _, _ := strings.Cut(below, "/")
		scratch := strings.HasPrefix(below, "var/tmp/") || strings.HasPrefix(below, "dev/shm/") || isWorkspace(parts)
		r.flagIf(name == "/" || among(top, systemFolders) && !scratch, writesSystem)
	}
	base := parts[len(parts)-1]
	r.flagIf(slices.ContainsFunc(parts, func(part string) bool { return among(part, keyFiles) }), writesKeys)
	r.flagIf(among(base, startupFiles), writesStartup)
	r.flagIf(among(base, ".env .envrc") || strings.HasPrefix(base, ".env.") && !oneOf(path.Ext(base), ".example .sample .template .dist"), writesEnv)
}

// isWorkspace allows for a data folder under /var or /opt.
func isWorkspace(parts []string) bool { return slices.Contains(parts, "workspaces") }

func (r *reader) writeAll(files []word) {
	for _, file := range files {
		r.write(file)
	}
}

func (r *reader) checkWrites(c call) {
	switch c.name {
	case "tee":
		for _, file := range parse(c.args, "").operands {
			r.write(file)
			if c.input != nil {
				r.files[r.resolve(file)] = word{text: c.input.text, computed: c.input.computed && (r.downloads || r.decodes)}
			}
		}
	case "touch", "mkdir", "rmdir", "chattr", "setfacl":
		r.writeAll(parse(c.args, "-m -r -d -t --mode --reference").operands)
	case "cp", "mv", "ln", "install", "rsync", "scp":
		r.checkCopy(c)
	case "sed", "perl", "ruby":
		const scripts = "-e -f --expression --file"
		if o := parse(c.args, scripts); o.has("-i --in-place") && o.has(scripts) {
			r.writeAll(o.operands)
		} else if _, files := o.verb(); o.has("-i --in-place") {
			r.writeAll(files)
		}
	case "tar":
		if o := parse(c.args, "-C -f --directory --file"); o.has("-x --extract") || len(c.args) > 0 && strings.HasPrefix(c.args[0].text, "x") {
			r.writeAll(o.values("-C --directory"))
		}
	case "unzip":
		r.writeAll(parse(c.args, "-d").values("-d"))
	case "sort":
		r.writeAll(parse(c.args, "-o -k -t --output").values("-o --output"))
	case "curl", "wget":
		r.checkDownload(c)
	}
}

func (r *reader) checkCopy(c call) {
	valued := "-t --target-directory"
	if c.name == "rsync" || c.name == "scp" {
		valued = "-e -i -P --exclude"
	}
	o := parse(c.args, valued)
	sources, targets := o.operands, o.values("-t --target-directory")
	if !strings.HasPrefix(valued, "-t") || len(targets) == 0 {
		if len(sources) < 2 {
			return
		}
		sources, targets = sources[:len(sources)-1], sources[len(sources)-1:]
	}
	if c.name == "mv" {
		r.writeAll(sources)
	}
	target := targets[0]
	r.write(target)
	r.flagIf(c.name == "cp" && anyOf(sources, "/dev/null /dev/zero"), erases)
	if len(sources) > 1 || strings.HasSuffix(target.text, "/") || oneOf(target.text, "~ . ..") {
		for _, source := range sources {
			if r.spend(len(target.text)) {
				r.write(word{text: target.text + "/" + path.Base(source.text)})
			}
		}
	}
}

const curlValued = "-A -b -c -d -D -e -F -H -K -m -o -T -u -w -x -X --output --output-dir --dump-header --cookie-jar --header --data --request --write-out"

func (r *reader) checkDownload(c call) {
	o := parse(c.args, curlValued)
	saved, byURL := o.values("-o --output"), o.has("-O --remote-name")
	if c.name == "wget" {
		o = parse(c.args, "-O -o -P --output-document --directory-prefix")
		saved = o.values("-O --output-document")
		byURL = len(saved) == 0
	}
	for _, address := range o.operands {
		if file, _, _ := strings.Cut(address.text, "?"); byURL {
			saved = append(saved, word{text: path.Base(file)})
		}
	}
	for _, file := range saved {
		if file.text != "-" {
			r.write(file)
			r.files[r.resolve(file)] = word{computed: true}
		}
	}
}
