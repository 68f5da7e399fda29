package profiles

import (
	"context"
	"encoding/json"

	"bulkhead/internal/fault"
)

// Create makes a profile from a document and returns its name. Unlike Put, it never replaces one.
func (r *Registry) Create(ctx context.Context, data []byte) (name string, err error) {
	documents, err := parseFile(data, "")
	if err != nil {
		return "", err
	}
	if len(documents) > 1 {
		return "", Problems{{Line: documents[1].line, Message: "a second document starts here; use `bulkhead apply` or POST /api/v1/apply for several"}}
	}
	name = documents[0].name
	return name, r.changeFresh(ctx, func() error {
		if _, err := r.find(name); err == nil {
			return fault.New(fault.Conflict, "profile_exists", "the profile %s already exists; choose another name", name)
		}
		return r.carryOutOne(ctx, documents)
	})
}

// EditChannel changes keys of one platform's section in a profile's document, and leaves all else as it is.
// An empty value removes its key, and nil keys remove the section.
func (r *Registry) EditChannel(ctx context.Context, name, platform string, keys map[string]string) error {
	return r.changeFresh(ctx, func() error {
		info, err := r.Get(name)
		if err != nil {
			return err
		}
		if info.Managed {
			return managed(name)
		}
		if info.document == nil {
			return info.Runnable()
		}
		edited := editObject(info.Document, func(document object) {
			document["channels"] = editObject(document["channels"], func(channels object) {
				if keys == nil {
					delete(channels, platform)
					return
				}
				channels[platform] = editObject(channels[platform], func(bot object) {
					for key, value := range keys {
						if delete(bot, key); value != "" {
							bot[key], _ = json.Marshal(value) // strings always encode
						}
					}
				})
			})
			if string(document["channels"]) == "{}" {
				delete(document, "channels")
			}
		})
		documents, err := parseFile(edited, name)
		if err != nil {
			return err
		}
		return r.carryOutOne(ctx, documents)
	})
}

// object keeps its members as they were written, so that no number is rounded.
type object = map[string]json.RawMessage

// editObject takes anything but an object for an empty one.
func editObject(data []byte, edit func(object)) json.RawMessage {
	var members object
	if json.Unmarshal(data, &members) != nil || members == nil {
		members = object{}
	}
	edit(members)
	edited, _ := json.Marshal(members) // each member is valid JSON
	return edited
}

func (r *Registry) carryOutOne(ctx context.Context, documents []parsedDocument) error {
	results, err := r.carryOut(ctx, &plan{}, documents)
	if err == nil && results[0].Outcome == Refused {
		return results[0].Problems
	}
	return err
}
