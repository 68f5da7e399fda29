package api

import (
	"cmp"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"bulkhead/internal/sandbox"
	"bulkhead/internal/tools/mcp"
)

// document describes every route.
func (s *Server) document() *huma.OpenAPI {
	api := s.newAPI(&lastOperation{})
	for _, register := range s.operations {
		register(api)
	}
	document := api.OpenAPI()
	answers := document.Paths[sessionPath+"/messages"].Post.Responses
	answers["200"] = &huma.Response{Description: "The reply, with wait=true", Content: answers["202"].Content}
	describeProblems(document)
	return document
}

func emptyDocument(version string) *huma.OpenAPI {
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Bulkhead", Version: version},
		Components: &huma.Components{
			Schemas:         huma.NewMapRegistry("#/components/schemas/", schemaName),
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
}

func schemaName(t reflect.Type, hint string) string {
	switch t { // another type has each one's shorter name
	case reflect.TypeFor[problem]():
		return "ProblemDetails"
	case reflect.TypeFor[sandbox.Status]():
		return "SandboxStatus"
	case reflect.TypeFor[mcp.Status]():
		return "MCPServerStatus"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// describeRaw fills in what huma derives from a typed handler.
func describeRaw(op huma.Operation) *huma.Operation {
	for segment := range strings.SplitSeq(op.Path, "/") {
		if name, isParam := strings.CutPrefix(segment, "{"); isParam {
			op.Parameters = append(op.Parameters, &huma.Param{Name: strings.TrimSuffix(name, "}"), In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
		}
	}
	status := cmp.Or(op.DefaultStatus, http.StatusOK)
	op.Responses = map[string]*huma.Response{strconv.Itoa(status): {Description: http.StatusText(status)}}
	return &op
}

// describeProblems replaces huma's error schema with the one that asProblem writes.
func describeProblems(document *huma.OpenAPI) {
	schemas := document.Components.Schemas
	failure := &huma.Response{Description: "A problem", Content: map[string]*huma.MediaType{
		problemType: {Schema: schemas.Schema(reflect.TypeFor[problem](), true, "")},
	}}
	for _, path := range document.Paths {
		for _, op := range []*huma.Operation{path.Get, path.Put, path.Post, path.Patch, path.Delete} {
			if op != nil {
				op.Responses["default"] = failure
			}
		}
	}
	delete(schemas.Map(), "ErrorModel")
	delete(schemas.Map(), "ErrorDetail")
}
