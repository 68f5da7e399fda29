package yamldoc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func show(n *Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, show(item))
	}
	for _, field := range n.Fields {
		parts = append(parts, fmt.Sprintf("%s@%d=%s", field.Key, field.Line, show(field.Value)))
	}
	inner := strings.Join(parts, " ")
	return map[Kind]string{Null: "~", Scalar: "<" + n.Text + ">", List: "[" + inner + "]", Map: "{" + inner + "}"}[n.Kind]
}

func TestParseKeepsTextAndLines(t *testing.T) {
	for text, want := range map[string]string{
		"a: [0123, 1.10, off, 1e3, ~, 'null']":           "{a@1=[<0123> <1.10> <off> <1e3> ~ <null>]}",
		"a: 1\n\n# c\na: 2":                              "{a@1=<1> a@4=<2>}",
		"a: |\n  x\ty\n  \tz\n\n  # c\nb: >\n  1\n  2":   "{a@1=<x\ty\n\tz\n\n# c\n> b@6=<1 2\n>}",
		"a: x\ty\nb: \"x\ty\"\nc:\t'x\ty'\t# c":          "{a@1=<x\ty> b@2=<x\ty> c@3=<x\ty>}",
		"a: 1\n\t\n\t# c\nb: 2":                          "{a@1=<1> b@4=<2>}",
		"a: {b: [127.0.0.1:9100, http://h:1/x]}":         "{a@1={b@1=[<127.0.0.1:9100> <http://h:1/x>]}}",
		`a: ['C:\users', "C:\\users", "\x41\u00e9"]`:     `{a@1=[<C:\users> <C:\users> <Aé>]}`,
		"a: [\n  1, # c\n  \"2\",\n]\nb: {\n  c: [3]\n}": "{a@1=[<1> <2>] b@5={c@6=[<3>]}}",
		"a: <<<<b>":         "{a@1=<<<<<b>>}",
		"{\"a\":1, 'b':2,}": "{a@1=<1> b@1=<2>}",

		"- &x {a: 1, b: 1}\n- &y {b: 2, c: 2}\n- {<<: [*x, *y], a: 3}":           "[{a@1=<1> b@1=<1>} {b@2=<2> c@2=<2>} {a@3=<3> b@1=<1> c@2=<2>}]",
		"{\n\t\"a\": \"\\/\\b\\ud83d\\ude00\",\n\t\"a\":\n\t[1.10, null, true]}": "{a@2=</\b😀> a@3=[<1.10> ~ <true>]}",
	} {
		node, err := Source{text, 1}.Parse()
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := show(node); got != want {
			t.Errorf("%q:\ngot  %q\nwant %q", text, got, want)
		}
	}
}

func TestParseRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	repeat := strings.Repeat
	for text, want := range map[string]string{
		"a:\n\tb: 1":         "line 11: YAML cannot be indented with tabs",
		"a: 1\nb: \"open":    "line 11: a quote opens here",
		`a: "C:\users\bob"`:  "backslash",
		"a: You are: nice":   `a second ": "`,
		`a: ["1" "2"]`:       "comma, quote or bracket",
		"a: &x [*x]":         "no anchor of that name",
		"a: !env X":          "tags are not supported",
		"```yaml\na: 1\n```": "code fence",
		"a:\u00a01\nb: 2":    "no-break",
		"// c\n{\"a\": 1}":   "not //",
		"<<: 1":              "<< takes a map",
		"? a\n: b":           "keys written with ?",
		"a: \U0010ff09":      "private-use",

		bomb:                                                "50000 values",
		"a: " + repeat("x", MaxBytes):                       "1 MiB",
		"a: " + repeat("[", 5000):                           "16 levels",
		repeat("- ", 5000):                                  "16 levels",
		repeat("[", 17) + repeat("]", 17):                   "16 levels",
		repeat("a: 1\n", maxKeys+1):                         "5000 keys",
		repeat("k", maxKeyLen+1) + ": 1":                    "bytes in a key",
		"[" + repeat("1,", maxValues) + "1]":                "50000 values",
		"a: |\n x" + repeat("\n", 2000):                     "blank lines",
		"a: x" + repeat("\t", 300):                          "tabs on a line",
		"- &a " + repeat("x", 1<<16) + repeat("\n- *a", 16): "aliases are expanded",
	} {
		if _, err := (Source{text, 10}).Parse(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestSplit(t *testing.T) {
	got := slices.Collect(Split("%YAML 1.2\n---\n# c\na: |\n  ---\n----\n--- # c\n\n---\t{b: 1}\n...\n\ufeffc: 1\n\ufeff---\nd: 1"))
	want := []Source{{"a: |\n  ---\n----\n", 4}, {"{b: 1}\n", 9}, {"c: 1\n", 11}, {"d: 1", 13}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestPeek(t *testing.T) {
	for text, want := range map[string]string{
		"model:\n  name: inner\nname: 'a' # c\n[":         "a",
		"  model: [\n    name: inner\n  name: a":          "a",
		"name: a b\n[":                                    "",
		"model:\n\tname: inner":                           "",
		`{"model": {"name": "inner"}, "name": "a" "x"`:    "a",
		`{"soul": "{ name: no, ", m: {name: n}, name: a,`: "a",
		`{"model": {"name": "inner"`:                      "",
	} {
		if got := (Source{text, 1}).Peek("name"); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a: &x {b: [1, \"2\\n\"]}\nc:\n  <<: *x\n  d: |\n    text\n---\n{\"e\": [null]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		for source := range Split(text) {
			source.Peek("a")
			node, err := source.Parse()
			if cause, ok := errors.AsType[*Error](err); node == nil && !ok || ok && cause.Line < source.Line {
				t.Fatalf("got %v, %v", node, err)
			}
		}
	})
}
