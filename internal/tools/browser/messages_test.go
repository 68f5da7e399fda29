package browser

import (
	"strings"
	"testing"
)

func TestAnAddressIsSentAsTheBrowserWroteIt(t *testing.T) {
	for address, want := range map[string]string{
		"http://shop.test/":                  "shop.test /",
		"http://shop.test/100%/a|b?%zz#part": "shop.test /100%/a|b?%zz",
		"https://[::1]:8443/a%2Fb?":          "[::1]:8443 /a%2Fb?",
		"http://shop.test//other.test/a%2Fb": "shop.test //other.test/a%2Fb",
		"http://me:p%40ss@shop.test/@other":  "shop.test /@other",
	} {
		if split := splitAddress(address); split.Host+" "+split.RequestURI() != want {
			t.Errorf("%s is sent as %s %s, want %s", address, split.Host, split.RequestURI(), want)
		}
	}
	if password, _ := splitAddress("http://me:p%40ss@shop.test/").User.Password(); password != "p@ss" {
		t.Errorf("the password is %q", password)
	}
}

func TestARedirectStaysOnTheWeb(t *testing.T) {
	for reference, want := range map[string]bool{
		"file:///etc/hosts": true, "FI\tLE:/x": true, "chrome://version": true, "view-source:http://shop.test": true,
		"HTTPS://shop.test": false, "//shop.test:80": false, "/a:b": false, "next?to=file:x": false, "": false,
	} {
		if leavesTheWeb(reference) != want {
			t.Errorf("leavesTheWeb(%q) is not %t", reference, want)
		}
	}
}

func FuzzAPathNeverChangesTheHost(f *testing.F) {
	f.Add("/other.test/%zz?@x#y")
	f.Fuzz(func(t *testing.T, path string) {
		if split := splitAddress("http://shop.test/" + path); split.Host != "shop.test" || split.User != nil || !strings.HasPrefix(split.RequestURI(), "/") {
			t.Errorf("it became %#v", split)
		}
	})
}
