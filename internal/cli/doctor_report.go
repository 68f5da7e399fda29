package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bulkhead/api"
)

// How much people are shown. --json has it all.
const (
	maxNamesShown = 5
	maxLikeShown  = 8 // findings of one check and level
)

func gravity(level string) int {
	return slices.Index([]string{api.Sound, api.Warning, api.Failure}, level)
}

// groupDiagnoses makes one of the findings that differ only in the name of their profile. The gravest come last, next to the prompt.
func groupDiagnoses(names []string, each [][]api.Diagnosis) (grouped []api.Diagnosis) {
	named := regexp.MustCompile(`(profile(?: show| resume)?|secret set) ([a-z0-9][a-z0-9_-]*)`)
	places := map[[4]string]int{}
	for i, name := range names {
		general := func(text string) string {
			return named.ReplaceAllStringFunc(text, func(match string) string {
				if lead, own := strings.CutSuffix(match, " "+name); own {
					return lead + " PROFILE"
				}
				return match
			})
		}
		for _, found := range each[i] {
			key := [4]string{found.Check, found.Level, general(found.Detail), general(found.Fix)}
			if at, seen := places[key]; seen {
				grouped[at].Detail, grouped[at].Fix, grouped[at].Profiles = key[2], key[3], append(grouped[at].Profiles, name)
			} else {
				found.Profiles, places[key] = []string{name}, len(grouped)
				grouped = append(grouped, found)
			}
		}
	}
	slices.SortStableFunc(grouped, func(a, b api.Diagnosis) int {
		return cmp.Or(gravity(a.Level)-gravity(b.Level), strings.Compare(a.Check, b.Check), len(b.Profiles)-len(a.Profiles))
	})
	return grouped
}

func (p *printer) printDiagnoses(found []api.Diagnosis) error {
	levels, like, shown := map[string]int{}, map[[2]string]int{}, map[[2]string]int{}
	for _, one := range found {
		levels[one.Level]++
		like[[2]string{one.Check, one.Level}]++
	}
	const layout = "%-8s %-14s %s"
	for _, one := range found {
		kind := [2]string{one.Check, one.Level}
		if shown[kind]++; shown[kind] > maxLikeShown {
			if shown[kind] == like[kind] {
				p.line(layout, one.Level, one.Check, fmt.Sprintf("and %d more, which --json lists", like[kind]-maxLikeShown))
			}
			continue
		}
		p.line(layout, one.Level, one.Check, someNames(one.Profiles)+brief(one.Detail, 1000))
		if one.Fix != "" {
			p.line(layout, "", "", "fix: "+oneLine(one.Fix))
		}
	}
	failures, warnings := levels[api.Failure], levels[api.Warning]
	p.result(map[string]any{"ok": failures == 0, "failures": failures, "warnings": warnings, "items": found})
	if failures > 0 {
		return &problem{Code: "check_failed", Detail: fmt.Sprintf("failures: %d, warnings: %d", failures, warnings)}
	}
	p.line("\nNothing failed. Warnings: %d.", warnings)
	return nil
}

func someNames(names []string) string {
	switch {
	case len(names) == 0:
		return ""
	case len(names) > maxNamesShown:
		return fmt.Sprintf("[%s and %d more] ", strings.Join(names[:maxNamesShown-1], ", "), len(names)-maxNamesShown+1)
	}
	return "[" + strings.Join(names, ", ") + "] "
}
