package profiles

import "testing"

func TestTheMostSpecificRouteWinsInAnyOrder(t *testing.T) {
	routes := []Route{{Profile: "rest"}, {Guild: "g", Profile: "guild"}, {Chat: "c", Profile: "chat"}, {Guild: "g", Chat: "c", Thread: "t", Profile: "thread"}, {User: "u", Profile: "user"}}
	for range routes {
		routes = append(routes[1:], routes[0])
		audience := Audience{Routes: routes}
		for want, at := range map[string][4]string{
			"rest": {"x", "x", "t", "x"}, "guild": {"g", "x", "", "x"}, "chat": {"g", "c", "x", "x"}, "thread": {"g", "c", "t", "x"}, "user": {"g", "c", "t", "u"},
		} {
			if got := audience.RouteOf(at[0], at[1], at[2], at[3]); got == nil || got.Profile != want {
				t.Errorf("%v went to %+v, want %s", at, got, want)
			}
		}
	}
}

func TestARouteThatCanNeverMatchIsRefusedAtItsKey(t *testing.T) {
	for _, c := range []struct {
		platform, want string
		routes         []Route
	}{
		{"telegram", "[0].profile", []Route{{Chat: "1"}}},
		{"telegram", "[0].guild", []Route{{Guild: "1", Profile: "a"}}},
		{"telegram", "[0].chat", []Route{{Thread: "7", Profile: "a"}}},
		{"telegram", "[0].chat", []Route{{Chat: "-1:7", Profile: "a"}}},
		{"telegram", "[0].user", []Route{{User: "*", Profile: "a"}}},
		{"telegram", "[1]", []Route{{User: "1", Profile: "a"}, {User: "1", Profile: "b", Role: Guest}}},
		{"discord", "[0].chat", []Route{{Chat: "-1", Profile: "a"}}},
		{"discord", "[0].guild", []Route{{Guild: "T01", Profile: "a"}}},
		{"discord", "", []Route{{Guild: "1", Thread: "2", Profile: "a"}}},
		{"slack", "[0].guild", []Route{{Guild: "my team", Profile: "a"}}},
		{"slack", "[0].thread", []Route{{Chat: "C01", Thread: "p17", Profile: "a"}}},
		{"slack", "", []Route{{Guild: "T01", Chat: "C01", Thread: "1700000000.000100", Profile: "a"}}},
	} {
		got := ""
		checkRoutes(c.platform, c.routes, func(path, _ string) { got += path[len("channels."+c.platform+".routes"):] })
		if got != c.want {
			t.Errorf("%s %+v: refused at %q, want %q", c.platform, c.routes, got, c.want)
		}
	}
}
