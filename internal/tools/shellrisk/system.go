package shellrisk

import (
	"slices"
	"strings"
)

func (r *reader) checkSystem(c call) {
	switch c.name {
	case "shutdown", "reboot", "halt", "poweroff", "init", "telinit", "umount", "swapoff", "insmod", "rmmod", "modprobe",
		"iptables", "ip6tables", "nft", "ufw", "useradd", "userdel", "usermod", "passwd", "chpasswd", "visudo":
		r.flag(services)
	case "mount":
		r.flagIf(len(parse(c.args, "-t").operands) > 0, services)
	case "crontab":
		r.flagIf(!parse(c.args, "-u").has("-l"), services)
	case "systemctl", "service", "rc-service", "launchctl", "supervisorctl", "pm2":
		r.flagIf(anyOf(c.args, "start stop restart try-restart reload kill enable disable mask isolate reboot poweroff halt load unload bootout remove delete"), services)
	case "docker", "podman", "docker-compose", "kubectl", "helm", "terraform", "tofu":
		verbs := parse(c.args, "-f -p -n -H --file --context --namespace").operands
		if len(verbs) > 0 && !oneOf(verbs[0].text, "run exec") {
			r.flagIf(anyOf(verbs[:min(2, len(verbs))], "stop kill restart rm rmi prune down delete drain uninstall destroy"), services)
		}
	case "killall", "killall5", "pkill", "skill":
		r.flag(massKill)
	case "fuser":
		r.flagIf(parse(c.args, "").has("-k --kill"), massKill)
	case "kill":
		r.flagIf(c.fed || killsMany(c.args), massKill)
	}
}

func killsMany(args []word) bool {
	if len(args) > 0 && oneOf(args[0].text, "-0 -l -L") {
		return false
	}
	if len(args) > 1 && strings.HasPrefix(args[0].text, "-") {
		args = args[1:] // the signal
	}
	return slices.ContainsFunc(args, func(w word) bool { return oneOf(w.text, "-1 0 1") || strings.Contains(w.text, unknown) })
}
