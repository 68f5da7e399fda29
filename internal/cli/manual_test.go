package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bulkhead/profiles"
)

const projectRoot = "../.."

// manualPage is a Markdown file, taken apart.
type manualPage struct {
	path   string // from the project's root
	prose  []string
	blocks []codeBlock
}

type codeBlock struct {
	language string
	lines    []string
}

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	pageLink    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	notInAnchor = regexp.MustCompile(`[^\pL\d_ -]`)
)

func parsePage(path, text string) manualPage {
	page, fence := manualPage{path: path}, -1 // the indent of the open fence
	for line := range strings.SplitSeq(text, "\n") {
		indent, language, isFence := strings.Cut(line, "```")
		switch {
		case isFence && fence < 0:
			page.blocks, fence = append(page.blocks, codeBlock{language: language}), len(indent)
		case isFence:
			fence = -1
		case fence >= 0:
			block := &page.blocks[len(page.blocks)-1]
			block.lines = append(block.lines, line[min(fence, len(line)):])
		default:
			page.prose = append(page.prose, line)
		}
	}
	return page
}

func readPage(path string) (manualPage, error) {
	text, err := os.ReadFile(filepath.Join(projectRoot, path))
	return parsePage(path, string(text)), err
}

func spansOf(line string) (spans []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(line, -1) {
		spans = append(spans, match[1])
	}
	return spans
}

func (p manualPage) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(p.prose, func(line string) bool {
		title := strings.ToLower(strings.TrimLeft(line, "# "))
		return strings.HasPrefix(line, "#") && strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-") == anchor
	})
}

func (p manualPage) linkFaults() (faults []string) {
	for _, link := range pageLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(strings.Join(p.prose, "\n"), ""), -1) {
		target, file, anchor := p, link[1], link[2]
		var err error
		if file != "" {
			target, err = readPage(filepath.Join(filepath.Dir(p.path), file))
		}
		if err != nil || anchor != "" && !target.hasAnchor(anchor) {
			faults = append(faults, "the link "+link[0][1:]+" leads nowhere")
		}
	}
	return faults
}

// settingFaults completes each YAML example to a document, and has the server's own parser read it.
func (p manualPage) settingFaults() (faults []string) {
	for _, block := range p.blocks {
		if block.language != "yaml" {
			continue
		}
		for example := range strings.SplitSeq("\n"+strings.Join(block.lines, "\n"), "\n---") {
			document := strings.ReplaceAll(example, "YOUR_USER_ID", "1001")
			for key, value := range map[string]string{"name": "acme", "model": "{provider: echo}"} {
				if !strings.Contains(example, "\n"+key+":") {
					document += "\n" + key + ": " + value
				}
			}
			for _, problem := range profiles.CheckDocument([]byte(document)) {
				// An example is read without the template or the MCP server that it names.
				if problem.Path != "extends" && !strings.HasSuffix(problem.Path, ".mcp_servers[0]") {
					faults = append(faults, fmt.Sprintf("a YAML example is refused at %s: %s", problem.Path, problem.Message))
				}
			}
		}
	}
	return faults
}

func (p manualPage) faults(routes []apiRoute) []string {
	return slices.Concat(p.commandFaults(), p.routeFaults(routes), p.settingFaults(), p.linkFaults())
}

func TestManual(t *testing.T) {
	routes := servedRoutes(t)
	readme, err := readPage("README.md")
	paths, _ := filepath.Glob(projectRoot + "/docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d pages: %v", len(paths), err)
	}
	pages := []manualPage{readme}
	for _, path := range paths {
		page, err := readPage("docs/" + filepath.Base(path))
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page)
	}

	t.Run("names only what exists", func(t *testing.T) {
		for _, page := range pages {
			for _, fault := range page.faults(routes) {
				t.Errorf("%s: %s", page.path, fault)
			}
		}
	})
	t.Run("has each page in the README", func(t *testing.T) {
		for _, page := range pages[1:] {
			if !strings.Contains(strings.Join(readme.prose, "\n"), "("+page.path+")") {
				t.Errorf("the README does not link to %s", page.path)
			}
		}
	})
	t.Run("would be refused for each kind of mistake", func(t *testing.T) {
		for text, want := range map[string]string{
			"Run `bulkhead profile shwo acme`.":                       `"shwo" is no verb`,
			"```sh\nA=b bulkhead chat acme --sesion s | cat\n```":     "no flag --sesion",
			"```sh\nbulkhead why acme\n```":                           "an argument is missing",
			"| `bulkhead cron` |\n| --- |\n| `pause`, `unpause` |":    `"unpause" is no verb`,
			"| Verb |\n| --- |\n| `audit [--limit N] [--tsv]` |":      "no flag --tsv",
			"Add `--dry-walk`.":                                       "no verb has the flag --dry-walk",
			"`PATCH /api/v1/tokens`":                                  "is no route",
			"`GET P/statuses`":                                        "is no route",
			"```sh\ncurl 'http://127.0.0.1:8470/api/v1/token?a'\n```": "is no route",
			"```yaml\nlimits: {qeued: 1}\n```":                        "limits.qeued",
			"[a](nowhere.md)":                                         "leads nowhere",
			"[a](cli.md#nowhere)":                                     "leads nowhere",
		} {
			if faults := parsePage("docs/page.md", text).faults(routes); len(faults) != 1 || !strings.Contains(faults[0], want) {
				t.Errorf("%q has the faults %q, want one with %q", text, faults, want)
			}
		}
	})
}

func TestExampleFilesAreSoundAndTheirCommandsExist(t *testing.T) {
	for _, path := range []string{"examples/family.yaml", "examples/team.yaml"} {
		page, err := readPage(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range page.prose {
			if command, found := strings.CutPrefix(line, "#   "); found {
				for _, fault := range commandsIn(command, true) {
					t.Errorf("%s: %s", path, fault)
				}
			}
		}
		var out strings.Builder
		args := []string{"apply", "-f", filepath.Join(projectRoot, path), "--data", t.TempDir()}
		if Main(t.Context(), args, Terminal{In: strings.NewReader(""), Out: &out, Err: &out, Getenv: noVariables}) != 0 {
			t.Errorf("%s is refused: %s", path, &out)
		}
	}
}
