package dotenv

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func values(entries []Entry) map[string]string {
	byName := map[string]string{}
	for _, entry := range entries {
		byName[entry.Name] = entry.Value
	}
	return byName
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffA=x\r\n":                "x",
		"\xff\xfeA\x00=\x00x\x00":      "x",
		"# note\n\n  export  A = x y ": "x y",
		"A\u00a0=\u00a0x\u00a0":        "x",
		"A=x#y\t# note":                "x#y",
		"A=#x":                         "#x",
		"A=007==":                      "007==",
		"A=pa$SWORD1":                  "pa$SWORD1",
		"A=$2b$10$ABCdef":              "$2b$10$ABCdef",
		`A="pa$$word"`:                 "pa$$word",
		"A='${B}'":                     "${B}",
		`A=a\nb`:                       `a\nb`,
		`A={"k": "v"}`:                 `{"k": "v"}`,
		`A=" a #b " # note`:            " a #b ",
		`A="a\"b\"\n\t\$\d\\"`:         "a\"b\"\n\t$\\d\\",
		`A='it\'s \\ \n'`:              `it's \\ \n`,
		`A='C:\dir\'`:                  `C:\dir\`,
		"A=\"1\r\n\r\n# 2\r\nB=3\"":    "1\n\n# 2\nB=3",
	} {
		entries, warnings, err := Parse([]byte(text))
		if err != nil || warnings != nil || !maps.Equal(values(entries), map[string]string{"A": want}) {
			t.Errorf("%q: got %v, %v, %v; want %q", text, entries, warnings, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct{ text, value, warning string }{
		{"A=", "", "1 A is skipped: its value is empty"},
		{"A= # your key here", "", "its value is empty"},
		{"A=x${HIDDEN}", "", "1 A is skipped: ${...} is not expanded"},
		{`A="${HIDDEN:-d}"`, "", "single quotes"},
		{"A=“HIDDEN”", "", "typographic quote"},
		{"A=HIDDEN\nA=2", "2", "2 A is also set on line 1"},
		{"A=HIDDEN\nA=", "", "2 A is skipped"},
		{"A=1\nexport A", "1", "2 A has no ="},
		{"API_KEY", "", "1 API_KEY has no ="},
		{"A=$HIDDEN", "$HIDDEN", "taken as text"},
		{"A=$(cat HIDDEN)", "$(cat HIDDEN)", "taken as text"},
		{"A=`HIDDEN`", "HIDDEN", "taken as text"},
		{"HIDDENaGVsbG8gd29ybGQgaGVsbG8=", "", "its value is empty"},
	} {
		entries, warnings, err := Parse([]byte(c.text))
		said := fmt.Sprint(warnings)
		if err != nil || values(entries)["A"] != c.value || !strings.Contains(said, c.warning) || strings.Contains(said, "HIDDEN") {
			t.Errorf("%+v: got %v, %s, %v", c, entries, said, err)
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nHIDDEN junk":              "line 2: want NAME=VALUE",
		"A=first\nHIDDEN":               "line 2: want NAME=VALUE",
		"A: HIDDEN":                     "line 1: want NAME=VALUE",
		"A='1\n2'\n=HIDDEN":             "line 3: want NAME=VALUE",
		"\nA=\"HIDDEN\nB=2\n":           "line 2: the quote that opens here is never closed",
		"A=\"HIDDEN\nB=\"2\"":           "line 1: the quote that opens here is not closed",
		"A=1\nB=HIDDEN\xe9":             "line 2: is not valid UTF-8",
		strings.Repeat("#", MaxBytes+1): "limit of 1 MiB",
	} {
		entries, _, err := Parse([]byte(text))
		if entries != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HIDDEN") {
			t.Errorf("%.40q: got %v, %v; want %q", text, entries, err, want)
		}
	}
}

func TestEntriesKeepTheirLines(t *testing.T) {
	entries, _, err := Parse([]byte("C=0\nB='1\n1'\n\na.b=2\nC=3"))
	if want := []Entry{{"B", "1\n1", 2}, {"a.b", "2", 5}, {"C", "3", 6}}; err != nil || !slices.Equal(entries, want) {
		t.Errorf("got %v, %v", entries, err)
	}
}

func TestQuotedValuesComeBackExactly(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	rapid.Check(t, func(t *rapid.T) {
		value := "x" + rapid.StringOf(rapid.RuneFrom([]rune("an$#='\"`\\ \t\r\né"))).Draw(t, "value")
		entries, _, err := Parse([]byte(`A="` + escape.Replace(value) + "\"\nB=1"))
		if err != nil || !maps.Equal(values(entries), map[string]string{"A": value, "B": "1"}) {
			t.Fatalf("got %v, %v", entries, err)
		}
	})
}

func readSpec(t *testing.T, name string) []byte {
	t.Helper()
	dir := os.Getenv("BULKHEAD_TEST_SPECS")
	if dir == "" {
		t.Skip("BULKHEAD_TEST_SPECS is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "dotenv", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Where the Python, Node and Compose parsers agree, so do we. Elsewhere a value matches one of theirs, or we speak up.
func TestAgainstOtherParsers(t *testing.T) {
	var cases []struct {
		Input                 string
		Python, Node, Compose any
	}
	if err := json.Unmarshal(readSpec(t, "dialects.json"), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	for _, c := range cases {
		entries, warnings, err := Parse([]byte(c.Input))
		got := map[string]any{}
		for _, entry := range entries {
			got[entry.Name] = entry.Value
		}
		matches := slices.ContainsFunc([]any{c.Python, c.Node, c.Compose}, func(theirs any) bool { return reflect.DeepEqual(theirs, got) })
		agreed := reflect.DeepEqual(c.Python, c.Node) && reflect.DeepEqual(c.Node, c.Compose) && c.Input != "A=\n"
		if !matches && (agreed || err == nil && warnings == nil) {
			t.Errorf("%+q: got %v, %v, %v", c, got, warnings, err)
		}
	}
}

func TestOtherParsersFixtures(t *testing.T) {
	for name, want := range map[string]int{
		"node/basic.env": 36, "node/multiline.env": 19, "node/bom.env": 2,
		"compose/equals.env": 1, "compose/exported.env": 2, "compose/plain.env": 7, "compose/quoted.env": 9,
		"compose/special.env": 3, "compose/unquoted.env": 5, "compose/utf8-bom.env": 7,
		"compose/substitutions.env": 2, "compose/substitutions-default.env": 1, "compose/inherited-multi-var.env": 2,
	} {
		if entries, _, err := Parse(readSpec(t, name)); err != nil || len(entries) != want {
			t.Errorf("%s: got %d entries, %v; want %d", name, len(entries), err, want)
		}
	}
	if _, _, err := Parse(readSpec(t, "compose/invalid1.env")); err == nil || !strings.HasPrefix(err.Error(), "line 7:") {
		t.Errorf("invalid1.env: got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("export A = 'x\\'y' # c\r\nB=\"1\n\\\"2\"\nC=${A}\nA=`z`\nD_E\n")
	f.Fuzz(func(t *testing.T, text string) {
		entries, _, _ := Parse([]byte(text))
		if len(values(entries)) != len(entries) {
			t.Fatalf("a name is repeated in %v", entries)
		}
		for _, entry := range entries {
			if entry.Name == "" || entry.Value == "" || entry.Line < 1 {
				t.Fatalf("got %+v", entry)
			}
		}
	})
}
