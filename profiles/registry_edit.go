package profiles

import (
	"context"
	"encoding/json"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
)

// Editable is a profile's document with what an editor needs.
type Editable struct {
	Version   string          `json:"version" doc:"Changes whenever the document does"`
	Document  json.RawMessage `json:"document"`
	YAML      string          `json:"yaml" doc:"The same as text, without the comments that it was sent with"`
	Inherited []Value         `json:"inherited" nullable:"false" doc:"What its templates and the defaults give where it sets nothing"`
}

func (i *Info) version() string { return ids.Digest(i.ID, string(i.Document)) }

// Edit returns the named profile's document. If it has none that can be read, that is only its name.
func (r *Registry) Edit(name string) (Editable, error) {
	info, err := r.Get(name)
	if err != nil {
		return Editable{}, err
	}
	doc := &document{tree: map[string]any{"name": name}}
	if info.document != nil {
		doc = info.document.decode()
	}
	own, _ := doc.tree["channels"].(map[string]any)
	bots := map[string]any{}
	for platform := range own {
		bots[platform] = map[string]any{}
	}
	bare := &document{tree: map[string]any{"name": name, "channels": bots}}
	if parent := doc.extends(); parent != "" {
		bare.tree["extends"] = parent
	}
	inherited := []Value{}
	for _, value := range explain(bare, r.document) {
		if value.Path != "name" && value.Path != "extends" {
			inherited = append(inherited, value)
		}
	}
	return Editable{Version: info.version(), Document: doc.encode(), YAML: doc.yaml(), Inherited: inherited}, nil
}

// PutOver is Put for a profile that must still have that version.
func (r *Registry) PutOver(ctx context.Context, name, version string, data []byte) (Outcome, error) {
	return r.put(ctx, name, data, &plan{unless: func() error {
		info, err := r.Get(name)
		if err == nil && info.version() != version {
			return fault.New(fault.Conflict, "document_changed", "the settings of %s have been changed since you read them; read them again", name)
		}
		return err
	}})
}
