package limits

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"bulkhead/internal/e2e"
)

type schema struct {
	Ref                                         string `json:"$ref"`
	Maximum, MaxLength, MaxItems, MaxProperties int
	Properties                                  map[string]*schema
	Items                                       *schema
}

type description struct {
	Paths map[string]map[string]struct {
		Parameters []struct {
			Name, In string
			Schema   *schema
		}
		RequestBody struct {
			Content map[string]struct{ Schema *schema }
		}
	}
	Components struct{ Schemas map[string]*schema }
}

// bound is an upper bound on some part of a request, with a way to make that part of size n.
type bound struct {
	place string
	most  int
	value func(n int) any
}

func (d description) bounds(place string, s *schema) (found []bound) {
	if s == nil {
		return nil
	}
	s = cmp.Or(d.Components.Schemas[s.Ref[strings.LastIndex(s.Ref, "/")+1:]], s)
	for _, b := range []bound{
		{place, s.Maximum, func(n int) any { return n }},
		{place, s.MaxLength, func(n int) any { return strings.Repeat("1", n) }},
		{place, s.MaxItems, func(n int) any { return make([]any, n) }},
		{place, s.MaxProperties, func(n int) any {
			fields := object{}
			for _, name := range names(n) {
				fields[name] = "a"
			}
			return fields
		}},
	} {
		if b.most > 0 {
			found = append(found, b)
		}
	}
	for _, b := range d.bounds(place+"[0]", s.Items) {
		found = append(found, bound{b.place, b.most, func(n int) any { return []any{b.value(n)} }})
	}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		for _, b := range d.bounds(place+"."+key, s.Properties[key]) {
			found = append(found, bound{b.place, b.most, func(n int) any { return object{key: b.value(n)} }})
		}
	}
	return found
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// tryDescribedBounds tries each upper bound of the OpenAPI document. It shows only that the check of a request
// passes or refuses that part: the ids in a path name nothing, and a body has an unknown key, so that it is never acted on.
func tryDescribedBounds(x *trial) {
	d := e2e.Decode[description](x.Do(http.MethodGet, "/openapi.json", nil).Want(http.StatusOK))
	tried := 0
	try := func(route string, b bound, send func(value any) e2e.Response) {
		tried++
		for _, n := range []int{b.most, b.most + 1} {
			r := send(b.value(n))
			named := slices.ContainsFunc(e2e.Decode[struct {
				Errors []struct{ Path, Message string }
			}](r).Errors, func(e struct{ Path, Message string }) bool {
				return e.Path == b.place && strings.Contains(e.Message, fmt.Sprint(b.most))
			})
			if refusal := x.refusalOf(r); named != (n > b.most) {
				x.Errorf("%s with %s of %d, where the limit is %d: %.300q", route, b.place, n, b.most, refusal)
			}
		}
	}
	for pattern, operations := range d.Paths {
		path := pathParameter.ReplaceAllString(strings.ReplaceAll(pattern, "{p}", x.profile), "1")
		for method, operation := range operations {
			method = strings.ToUpper(method)
			for _, p := range operation.Parameters {
				for _, b := range d.bounds(p.In+"."+p.Name, p.Schema) {
					try(method+" "+pattern, b, func(value any) e2e.Response {
						return x.Do(method, path+"?"+url.Values{p.Name: {fmt.Sprint(value)}}.Encode(), nil)
					})
				}
			}
			for _, b := range d.bounds("body", operation.RequestBody.Content["application/json"].Schema) {
				try(method+" "+pattern, b, func(value any) e2e.Response {
					body := value.(object)
					body["unknown"] = true
					return x.Do(method, path, body)
				})
			}
		}
	}
	if x.Logf("tried %d bounds", tried); tried < 100 {
		x.Error("the document has lost its bounds")
	}
}
