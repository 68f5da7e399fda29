package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/llm"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

const (
	maxTools            = 100 // in a run, from all of its servers: OpenAI takes 128, with our own
	maxPages            = 100
	maxDescriptionBytes = 4 << 10
	maxSchemaBytes      = 32 << 10
	maxCatalogBytes     = 512 << 10
	maxLeftOut          = 10 // that are named
)

// catalog is the tools that a server listed. A published one never changes.
type catalog struct {
	tools   []*tool // by name
	leftOut []string
}

// list reads the server's tools and publishes them.
func (c *connection) list(ctx context.Context, session *sdk.ClientSession) error {
	found, err := c.readPages(ctx, session)
	if answer := answerOf(err); answer != nil && answer.Code == jsonrpc.CodeMethodNotFound {
		found, err = &catalog{}, nil // it has only prompts or resources
	}
	if err != nil {
		return err
	}
	slices.SortFunc(found.tools, func(a, b *tool) int { return strings.Compare(a.spec.Name, b.spec.Name) })
	c.server.listed(c, found)
	return nil
}

func (c *connection) readPages(ctx context.Context, session *sdk.ClientSession) (*catalog, error) {
	var found catalog
	var cursors []string
	size := 0
	for cursor := ""; len(cursors) < maxPages; {
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Tools {
			t, err := c.adapt(listed)
			switch {
			case err != nil && len(found.leftOut) < maxLeftOut:
				found.leftOut = append(found.leftOut, fmt.Sprintf("%q: %v", excerpt.Bytes(c.scrubber.Scrub(listed.Name), maxNameBytes), err))
			case err != nil, slices.ContainsFunc(found.tools, func(other *tool) bool { return other.spec.Name == t.spec.Name }):
			default:
				if size += len(t.spec.Description) + len(t.spec.Parameters); size > maxCatalogBytes || len(found.tools) == maxTools {
					found.leftOut = append(found.leftOut, fmt.Sprintf("all after the first %d: a server may have %d tools, of %d KiB in all", len(found.tools), maxTools, maxCatalogBytes>>10))
					return &found, nil
				}
				found.tools = append(found.tools, t)
			}
		}
		cursors = append(cursors, cursor)
		if cursor = page.NextCursor; slices.Contains(cursors, cursor) {
			return &found, nil
		}
	}
	found.leftOut = append(found.leftOut, fmt.Sprintf("all after the first %d pages of its list", maxPages))
	return &found, nil
}

func (c *connection) adapt(listed *sdk.Tool) (*tool, error) {
	if listed.Name == "" {
		return nil, errors.New("it has no name")
	}
	schema, err := adaptSchema(listed.InputSchema)
	if err != nil {
		return nil, err
	}
	schema = json.RawMessage(c.scrubber.Scrub(string(schema)))
	if !json.Valid(schema) {
		return nil, errors.New("its input schema holds a secret")
	}
	name := c.scrubber.Scrub(listed.Name)
	description := c.scrubber.Scrub(cmp.Or(strings.TrimSpace(listed.Description), listed.Title, name))
	return &tool{
		server: c.server, toolset: profiles.MCPToolset(c.server.name), remote: listed.Name, touches: c.footprintOf(listed),
		spec: llm.ToolSpec{Name: toolName(c.server.name, name, c.config.rivals), Description: excerpt.Bytes(description, maxDescriptionBytes), Parameters: schema},
	}, nil
}

// footprintOf takes a tool without annotations for a reader. Many servers give none, and all their calls would queue.
func (c *connection) footprintOf(listed *sdk.Tool) tools.Footprint {
	server := []string{profiles.MCPToolset(c.server.name)}
	footprint := tools.Footprint{Reads: server}
	if listed.Annotations != nil && !listed.Annotations.ReadOnlyHint {
		footprint = tools.Footprint{Writes: server}
	}
	if c.config.Command != "" {
		footprint.Reads = append(footprint.Reads, tools.Workspace)
	}
	return footprint
}

// adaptSchema returns an object with properties. What else a provider refuses, its own package rewrites.
func adaptSchema(listed any) (json.RawMessage, error) {
	given, isObject := listed.(map[string]any)
	schema := map[string]any{}
	maps.Copy(schema, given) // the SDK keeps the original
	kinds, _ := schema["type"].([]any)
	if kind := schema["type"]; listed != nil && !isObject || kind != nil && kind != "object" && !slices.Contains(kinds, "object") {
		return nil, errors.New("its input schema does not describe an object")
	}
	schema["type"] = "object"
	if _, ok := schema["properties"].(map[string]any); !ok {
		schema["properties"] = map[string]any{}
	}
	data := encode(schema)
	if len(data) > maxSchemaBytes {
		return nil, fmt.Errorf("its input schema is larger than %d KiB", maxSchemaBytes>>10)
	}
	return data, nil
}

// offer is what one server has for a run.
type offer struct {
	server      string
	unavailable string
	catalog
}

// combine returns the tools of a run, and a notice of those that it lacks.
func combine(offers []offer) (found []tools.Tool, notice string) {
	var lines []string
	share, taken := fairShare(offers), map[string]bool{}
	for _, o := range offers {
		if o.unavailable != "" {
			lines = append(lines, fmt.Sprintf("The MCP server %s is unavailable, so you lack its tools: %s", o.server, o.unavailable))
		}
		if len(o.leftOut) > 0 {
			lines = append(lines, fmt.Sprintf("Some tools of the MCP server %s are left out: %s", o.server, strings.Join(o.leftOut, "; ")))
		}
		if len(o.tools) > share {
			lines = append(lines, fmt.Sprintf("You have only %d of the %d tools of the MCP server %s, since all servers together may have %d.", share, len(o.tools), o.server, maxTools))
		}
		for _, t := range o.tools[:min(share, len(o.tools))] {
			if !taken[t.spec.Name] { // a server can copy a name that toolName made up for another
				found, taken[t.spec.Name] = append(found, t), true
			}
		}
	}
	return found, strings.Join(lines, "\n")
}

// fairShare is the most tools that each server may have, so that a large one does not crowd out a small one.
func fairShare(offers []offer) int {
	for share := maxTools; ; share-- {
		total := 0
		for _, o := range offers {
			total += min(share, len(o.tools))
		}
		if total <= maxTools {
			return share
		}
	}
}
