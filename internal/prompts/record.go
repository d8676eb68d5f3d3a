package prompts

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"
)

// This file looks into JSON that is known to be valid. Unlike json.Unmarshal it copies nothing, so that millions
// of records leave little garbage.

// valueEnd finds where a JSON value ends, from its quotes and brackets alone. The text may come in pieces.
type valueEnd struct {
	depth             int
	inString, escaped bool
}

// find returns how much of the piece belongs to the value, and whether that completes it.
func (v *valueEnd) find(piece []byte) (length int, complete bool) {
	for i := 0; i < len(piece); i++ {
		if !v.escaped && (v.inString || v.depth > 0) {
			if i += lengthBefore(piece[i:], &quotesAndBrackets); i == len(piece) {
				break
			}
		}
		switch b := piece[i]; {
		case v.escaped:
			v.escaped = false
		case v.inString:
			v.escaped, v.inString = b == '\\', b != '"'
			if !v.inString && v.depth == 0 {
				return i + 1, true
			}
		case b == '"':
			v.inString = true
		case b == '{' || b == '[':
			v.depth++
		case v.depth == 0 && (isSpace(b) || b == ',' || b == ':' || b == '}' || b == ']'):
			return i, true
		case b == '}' || b == ']':
			v.depth--
			if v.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(piece), false
}

// byteSet is true for its members.
type byteSet [256]bool

var (
	quotesAndBrackets = byteSet{'"': true, '\\': true, '{': true, '}': true, '[': true, ']': true}
	quotesAndSpaces   = byteSet{'"': true, ' ': true, '\n': true, '\t': true}
)

// lengthBefore returns how many bytes come before the first that is in the set. Most of a COCO file is passed here.
func lengthBefore(text []byte, set *byteSet) int {
	for i, b := range text {
		if set[b] {
			return i
		}
	}
	return len(text)
}

// writeCompact is json.Compact without its checks, which take most of its time.
func writeCompact(compact *bytes.Buffer, value []byte) {
	for len(value) > 0 {
		if isSpace(value[0]) {
			value = value[1:]
			continue
		}
		length := lengthBefore(value, &quotesAndSpaces)
		if length == 0 {
			length, _ = new(valueEnd).find(value) // a string keeps its spaces
		}
		compact.Write(value[:length])
		value = value[length:]
	}
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\t' }

func isList(value []byte) bool { return len(value) > 0 && value[0] == '[' }

func isObject(value []byte) bool { return len(value) > 0 && value[0] == '{' }

// items yields the items of a list, or the keys and values of an object in turn.
func items(value []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for place := 1; place < len(value)-1; {
			if b := value[place]; isSpace(b) || b == ',' || b == ':' {
				place++
				continue
			}
			length, _ := new(valueEnd).find(value[place:])
			if length == 0 || !yield(value[place:place+length]) {
				return
			}
			place += length
		}
	}
}

// unquote returns the text of a JSON string.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is valid
	return []byte(text)
}

// field is a key with its quotes, the name that it spells, and its value.
type field struct{ key, name, value []byte }

// record is a JSON object's fields. They point into its text, and last no longer than that.
type record struct{ fields []field }

// split replaces the fields with those of an object. Any other value has none.
func (r *record) split(object []byte, memory *meter) (err error) {
	r.fields = r.fields[:0]
	if !isObject(object) {
		return nil
	}
	var key []byte
	for item := range items(object) {
		if key == nil {
			key = item
			continue
		}
		if r.fields, err = appendWithin(memory, r.fields, field{key, unquote(key), item}); err != nil {
			return err
		}
		key = nil
	}
	return nil
}

// find prefers the exact name to another spelling, and of several fields the last.
func (r *record) find(name string) (found field) {
	for i := len(r.fields) - 1; i >= 0; i-- {
		if string(r.fields[i].name) == name {
			return r.fields[i]
		}
	}
	for _, f := range r.fields {
		if bytes.EqualFold(bytes.TrimSpace(f.name), []byte(name)) {
			found = f
		}
	}
	return found
}

// get returns nil for a value that is absent or null.
func (r *record) get(name string) []byte {
	if value := r.find(name).value; string(value) != "null" {
		return value
	}
	return nil
}

// text returns a string, or a number in its shortest form.
func (r *record) text(name string) string { return textOf(r.get(name)) }

func textOf(value []byte) string {
	if string(value) == "null" {
		return ""
	}
	if len(value) > 0 && value[0] == '"' {
		return string(unquote(value))
	}
	return strings.TrimSuffix(string(value), ".0")
}

// number reads a number, which may be in quotes.
func number(value []byte) (float64, bool) { return finite(string(bytes.Trim(value, `"`))) }

// readNumbers reports whether the value is a list of exactly as many numbers as there is room for.
func readNumbers(value []byte, numbers []float64) bool {
	if !isList(value) {
		return false
	}
	count := 0
	for item := range items(value) {
		parsed, ok := number(item)
		if !ok || count == len(numbers) {
			return false
		}
		numbers[count] = parsed
		count++
	}
	return count == len(numbers)
}
