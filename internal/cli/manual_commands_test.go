package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	// A command runs to the shell's next operator or comment. Docker and sudo also take "bulkhead" as a name.
	shellCommand = regexp.MustCompile(`(?:^|[ (]|cmd/)(?:bulkhead )+([a-z](?:"[^"]*"|'[^']*'|\\\||[^|<>&#)])*)`)
	shellWord    = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	verbWord     = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flagWord     = regexp.MustCompile(`^\[?(--?[a-z][a-z-]*)`)
	verbHeading  = regexp.MustCompile("^(?:Verb|`bulkhead( [a-z]+)(?: \\.\\.\\.)?`)$")
)

// otherProgramsFlags are the flags that the manual names alone, and that are not ours.
var otherProgramsFlags = []string{"--target", "--security-opt", "--local", "--no-sandbox"}

func commandTree() *cobra.Command {
	return (&invocation{printer: &printer{}, api: &client{}}).newRoot()
}

func everyVerb(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, verb := range cmd.Commands() {
		all = append(all, everyVerb(verb)...)
	}
	return all
}

func hasFlag(cmd *cobra.Command, flag string) bool {
	if name, long := strings.CutPrefix(flag, "--"); long {
		return name == "help" || cmd.Flag(name) != nil
	}
	return len(flag) == len("-f") && cmd.Flags().ShorthandLookup(flag[1:]) != nil
}

// checkCommand takes what follows "bulkhead". A whole command line must also parse, with enough arguments.
func checkCommand(text string, whole bool) (*cobra.Command, error) {
	cmd, words := commandTree(), shellWord.FindAllString(text, -1)
	for ; cmd.HasSubCommands() && len(words) > 0 && verbWord.MatchString(words[0]); words = words[1:] {
		verb, _, _ := cmd.Find(words[:1])
		if verb == cmd {
			return cmd, fmt.Errorf("%q is no verb of `%s`", words[0], cmd.CommandPath())
		}
		cmd = verb
	}
	for _, word := range words {
		if flag := flagWord.FindStringSubmatch(word); flag != nil && !hasFlag(cmd, flag[1]) {
			return cmd, fmt.Errorf("`%s` has no flag %s", cmd.CommandPath(), flag[1])
		}
	}
	if !whole {
		return cmd, nil
	}
	if err := cmd.ParseFlags(words); err != nil {
		return cmd, err
	}
	return cmd, cmd.ValidateArgs(cmd.Flags().Args())
}

func commandsIn(line string, whole bool) (faults []string) {
	for _, match := range shellCommand.FindAllStringSubmatch(line, -1) {
		if _, err := checkCommand(match[1], whole); err != nil {
			faults = append(faults, fmt.Sprintf("in %q: %v", line, err))
		}
	}
	return faults
}

// verbsIn checks a table's cell of verbs, in which "`token list`, `revoke`" are both of one group.
func verbsIn(cell, prefix string) (faults []string) {
	group := prefix
	for _, span := range spansOf(cell) {
		cmd, err := checkCommand(group+" "+span, false)
		if err != nil {
			cmd, err = checkCommand(prefix+" "+span, false)
		}
		if err != nil {
			faults = append(faults, fmt.Sprintf("in %q: %v", cell, err))
		} else if cmd.HasParent() {
			group = strings.TrimPrefix(cmd.Parent().CommandPath(), "bulkhead")
		}
	}
	return faults
}

func (p manualPage) commandFaults() (faults []string) {
	for _, block := range p.blocks {
		for _, line := range block.lines {
			faults = append(faults, commandsIn(line, true)...)
		}
	}
	verbs := everyVerb(commandTree())
	var headings []string
	for _, line := range p.prose {
		for _, span := range spansOf(line) {
			faults = append(faults, commandsIn(span, false)...)
			if flag := flagWord.FindString(span); strings.HasPrefix(flag, "--") && !slices.Contains(otherProgramsFlags, flag) &&
				!slices.ContainsFunc(verbs, func(cmd *cobra.Command) bool { return hasFlag(cmd, flag) }) {
				faults = append(faults, "no verb has the flag "+flag+"; if it is another program's, add it to otherProgramsFlags")
			}
		}
		cells := strings.Split(strings.ReplaceAll(line, `\|`, "/"), "|")
		if !strings.HasPrefix(line, "|") {
			headings = nil
		} else if headings == nil {
			headings = cells
		} else {
			for i, cell := range cells[:min(len(cells), len(headings))] {
				if heading := verbHeading.FindStringSubmatch(strings.TrimSpace(headings[i])); heading != nil {
					faults = append(faults, verbsIn(cell, heading[1])...)
				}
			}
		}
	}
	return faults
}

func TestEveryExampleInTheHelpParses(t *testing.T) {
	for _, cmd := range everyVerb(commandTree()) {
		for line := range strings.SplitSeq(cmd.Example, "\n") {
			for _, fault := range commandsIn(line, true) {
				t.Errorf("%s: %s", cmd.CommandPath(), fault)
			}
		}
	}
}
