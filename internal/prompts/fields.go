package prompts

import (
	"encoding/json"
	"strings"
)

// Fields is a JSON object whose values are kept as they came.
type Fields map[string]json.RawMessage

// key returns how the object spells a name.
func (f Fields) key(name string) string {
	if _, exact := f[name]; exact {
		return name
	}
	for key := range f {
		if strings.EqualFold(strings.TrimSpace(key), name) {
			return key
		}
	}
	return name
}

// get returns nil for a value that is absent or null.
func (f Fields) get(name string) json.RawMessage {
	if value := f[f.key(name)]; string(value) != "null" {
		return value
	}
	return nil
}

// Set stores a value under a name, in place of any other spelling of it.
func (f Fields) Set(name string, value any) {
	delete(f, f.key(name))
	f[name], _ = json.Marshal(value) // callers pass only what JSON can hold
}

// Respell gives these names the letter case that other programs expect.
func (f Fields) Respell(names ...string) {
	for _, name := range names {
		if value := f.get(name); value != nil {
			f.Set(name, value)
		}
	}
}

// Packed is the text of a JSON object, or "" for none. It takes a fraction of the memory that Fields does.
type Packed string

// Unpack returns the fields in a new map, which is never nil.
func (p Packed) Unpack() Fields {
	fields := Fields{}
	_ = json.Unmarshal([]byte(p), &fields) // the readers pack only valid objects
	return fields
}

// MarshalJSON gives what the unpacked fields would.
func (p Packed) MarshalJSON() ([]byte, error) { return json.Marshal(p.Unpack()) }

// packer stores objects side by side in blocks, which wastes less than an allocation for each.
type packer struct {
	memory *meter
	block  strings.Builder
	// draft is the object that is being put together, without its closing brace.
	draft []byte
}

const blockBytes = 64 << 10

func (p *packer) startBlock(bytes int) {
	p.block.Reset()
	p.block.Grow(bytes)
}

// pack keeps a copy of a valid JSON object.
func (p *packer) pack(object []byte) (Packed, error) {
	if err := p.memory.reserve(len(object)); err != nil {
		return "", err
	}
	if p.block.Cap()-p.block.Len() < len(object) {
		if len(object) > blockBytes/16 {
			return Packed(object), nil
		}
		p.startBlock(blockBytes)
	}
	start := p.block.Len()
	p.block.Write(object)
	return Packed(p.block.String()[start:]), nil
}

// addField adds a key and a value, both as JSON, to the draft.
func (p *packer) addField(key, value []byte) (err error) {
	before := []byte(",")
	if len(p.draft) == 0 {
		before = []byte("{")
	}
	p.draft, err = appendAllWithin(p.memory, p.draft, before, key, []byte(":"), value)
	return err
}

// packDraft keeps the fields that were added since the last call.
func (p *packer) packDraft() (Packed, error) {
	if len(p.draft) == 0 {
		return "", nil
	}
	p.draft = append(p.draft, '}')
	packed, err := p.pack(p.draft)
	p.draft = p.draft[:0]
	return packed, err
}
