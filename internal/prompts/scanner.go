package prompts

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// scanner cuts a stream of JSON into values, which encoding/json then checks. A json.Decoder could do that too,
// but it cannot name a value's line, nor stop before a huge value fills the memory.
type scanner struct {
	source *bufio.Reader
	memory *meter
	line   int
	// isChecked says that an earlier pass has found the text valid.
	isChecked bool
	// raw is the latest value as it came, and compact is the same without its spaces.
	raw     []byte
	compact bytes.Buffer
}

var errEndsEarly = errors.New("the JSON ends early; copy or export it again")

func newScanner(source text, memory *meter) *scanner {
	return &scanner{source: bufio.NewReader(source.Reader()), memory: memory, line: 1}
}

// buffered returns at least one byte of what comes next.
func (s *scanner) buffered() ([]byte, error) {
	piece, err := s.source.Peek(max(1, s.source.Buffered()))
	if errors.Is(err, io.EOF) {
		err = errEndsEarly
	}
	return piece, err
}

func (s *scanner) skip(piece []byte) {
	s.line += bytes.Count(piece, []byte("\n"))
	_, _ = s.source.Discard(len(piece)) // it is in the buffer
}

// peek skips spaces, and returns the byte after them.
func (s *scanner) peek() (byte, error) {
	for {
		piece, err := s.buffered()
		if err != nil {
			return 0, err
		}
		for i, b := range piece {
			if !isSpace(b) {
				s.skip(piece[:i])
				return b, nil
			}
		}
		s.skip(piece)
	}
}

// take consumes a delimiter, if it comes next.
func (s *scanner) take(delimiter byte) bool {
	if next, err := s.peek(); err != nil || next != delimiter {
		return false
	}
	_, _ = s.source.Discard(1) // it is in the buffer
	return true
}

func (s *scanner) expect(delimiter byte, what string) error {
	if s.take(delimiter) {
		return nil
	}
	return s.missing(what)
}

func (s *scanner) missing(what string) error {
	if _, err := s.peek(); err != nil {
		return atLine(s.line, err)
	}
	ahead, _ := s.source.Peek(20) // fewer will do
	return atLine(s.line, fmt.Errorf("this is not valid JSON: %s should stand where %q does", what, ahead))
}

// value reads one value into raw and compact, and returns the line that it starts on.
func (s *scanner) value() (line int, err error) {
	if _, err := s.peek(); err != nil {
		return 0, atLine(s.line, err)
	}
	line, s.raw = s.line, s.raw[:0]
	var end valueEnd
	for complete := false; !complete; {
		piece, err := s.buffered()
		if err != nil {
			return 0, atLine(line, cmp.Or(syntaxErrorIn(s.raw), err))
		}
		var length int
		length, complete = end.find(piece)
		if err := s.extend(piece[:length]); err != nil {
			return 0, atLine(line, err)
		}
	}
	if len(s.raw) == 0 {
		return 0, s.missing("a value")
	}
	// This covers the compact form, and the texts that are taken from the value.
	if err := s.memory.reserve(2*len(s.raw) + entryBytes); err != nil {
		return 0, atLine(line, err)
	}
	s.compact.Reset()
	if s.isChecked {
		writeCompact(&s.compact, s.raw)
	} else if err := json.Compact(&s.compact, s.raw); err != nil {
		return 0, atLine(line, fmt.Errorf("this is not valid JSON: %w", err))
	}
	return line, nil
}

// passValue goes past one value, which it neither checks nor holds in memory.
func (s *scanner) passValue() error {
	if _, err := s.peek(); err != nil {
		return atLine(s.line, err)
	}
	line := s.line
	var end valueEnd
	for complete := false; !complete; {
		piece, err := s.buffered()
		if err != nil {
			return atLine(line, err)
		}
		var length int
		length, complete = end.find(piece)
		s.skip(piece[:length])
	}
	return nil
}

func (s *scanner) extend(piece []byte) (err error) {
	if len(s.raw)+len(piece) > cap(s.raw) {
		// One lost quote or bracket would otherwise make a single value of the rest of the file.
		if err := syntaxErrorIn(s.raw); err != nil {
			return err
		}
	}
	s.raw, err = appendWithin(s.memory, s.raw, piece...)
	s.skip(piece)
	return err
}

// syntaxErrorIn checks the start of a value, and so ignores an error at its very end.
func syntaxErrorIn(start []byte) error {
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal(start, &struct{}{}), &syntax) && syntax.Offset < int64(len(start)) {
		return fmt.Errorf("this is not valid JSON: %w", syntax)
	}
	return nil
}

// sequence calls item for each of the things up to the closing bracket, which have commas between them.
func (s *scanner) sequence(closing byte, item func() error) error {
	if s.take(closing) {
		return nil
	}
	for {
		if err := item(); err != nil {
			return err
		}
		if !s.take(',') {
			return s.expect(closing, "a comma or a closing bracket")
		}
	}
}

// list reads a list of objects, and calls visit while each is the latest value.
func (s *scanner) list(visit func(line int) error) error {
	if err := s.expect('[', "a list"); err != nil {
		return err
	}
	return s.sequence(']', func() error {
		line, err := s.value()
		switch {
		case err != nil:
			return err
		case !isObject(s.raw):
			return atLine(line, errors.New("the list holds something that is no object"))
		}
		return visit(line)
	})
}

// object calls visit with each key, which stays valid until visit reads the value that belongs to it.
func (s *scanner) object(visit func(key []byte) error) error {
	if err := s.expect('{', "an object"); err != nil {
		return err
	}
	return s.sequence('}', func() error {
		if next, _ := s.peek(); next != '"' {
			return s.missing("a key in quotes")
		}
		if _, err := s.value(); err != nil {
			return err
		}
		if err := s.expect(':', "a colon"); err != nil {
			return err
		}
		return visit(s.raw)
	})
}
