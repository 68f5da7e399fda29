package excerpt

import "testing"

func TestACutFallsBetweenCharactersAndCountsItsMark(t *testing.T) {
	for _, c := range [][2]string{
		{Chars("héllo", 5), "héllo"}, {Chars("héllo", 4), "hél…"}, {Chars("héllo", 1), "…"}, {Chars("", 1), ""},
		{Bytes("héllo", 6), "héllo"}, {Bytes("héllo", 5), "h…"}, {Bytes("héllo!", 6), "hé…"}, {Bytes("héllo", 3), "…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	for offset, want := range map[int]int{-1: 0, 0: 0, 1: 1, 2: 1, 3: 3, 9: 4} {
		if got := Boundary("hél", offset); got != want {
			t.Errorf("at %d: got %d, want %d", offset, got, want)
		}
	}
}
