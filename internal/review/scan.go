package review

import (
	"bytes"
	"encoding/json"
	"image"
	"os"
	"strconv"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/quality"
)

// maskScanner ranks the masks of a file that has exactly the layout which a run writes, several times faster than a
// JSON decoder and with buffers that it keeps. It gives up on anything else, and the decoder then has the last word.
type maskScanner struct {
	file   bytes.Buffer
	rest   []byte
	failed bool
	counts []byte
	parts  mask.PartCounter
}

func (s *maskScanner) scanFile(path string, record *folder.Record, l *listed) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	s.file.Reset()
	_, err = s.file.ReadFrom(file)
	return err == nil && s.scan(s.file.Bytes(), image.Pt(record.Width, record.Height), l)
}

func (s *maskScanner) scan(data []byte, size image.Point, l *listed) bool {
	s.rest, s.failed = data, false
	s.expect(`{"image":{"image_id":`)
	s.token()
	s.expect(`,"width":`)
	s.integer()
	s.expect(`,"height":`)
	s.integer()
	s.expect(`,"file_name":`)
	s.text()
	s.expect(`},"annotations":[`)
	for !s.failed && !s.accept("]}\n") {
		if len(l.Rows) > 0 {
			s.expect(",")
		}
		s.annotation(size, l)
	}
	return !s.failed && len(s.rest) == 0
}

func (s *maskScanner) annotation(size image.Point, l *listed) {
	s.expect(`{"id":`)
	id := s.integer()
	s.expect(`,"segmentation":{"size":[`)
	height := s.integer()
	s.expect(",")
	width := s.integer()
	s.expect(`],"counts":"`)
	bounds, parts, isWhole := s.parts.Count(s.runLengths(), size.X, size.Y)
	s.failed = s.failed || !isWhole || image.Pt(width, height) != size
	s.expect(`},"bbox":`)
	s.skipList()
	s.expect(`,"area":`)
	s.token()
	signs := quality.Signs{Parts: int32(parts)}
	s.expect(`,"predicted_iou":`)
	signs.PredictedIoU = float32(s.float(32))
	s.expect(`,"stability_score":`)
	signs.Stability = float32(s.float(32))
	if s.accept(`,"point_coords":`) {
		s.skipList()
		s.expect(`,"crop_box":`)
		s.skipList()
	}
	var box sambatch.Box
	signs.BoxIoU = quality.NoBox
	if s.accept(`,"prompt":{`) && s.prompt(&box) {
		signs.BoxIoU = boxIoU(mask.Measures{Bounds: bounds}, &box, size)
	}
	class := ""
	if s.accept(`,"class":`) {
		class = s.text()
	}
	if s.accept(`,"source_id":`) {
		s.skipSourceID()
	}
	s.expect("}")
	l.add(id, class, Unreviewed, signs)
}

func (s *maskScanner) prompt(box *sambatch.Box) (hasBox bool) {
	hasBox = s.accept(`"box":[`)
	if hasBox {
		box.X0 = s.float(64)
		for _, edge := range []*float64{&box.Y0, &box.X1, &box.Y1} {
			s.expect(",")
			*edge = s.float(64)
		}
		s.expect("]")
		s.accept(",")
	}
	if s.accept(`"points":`) {
		s.skipList()
		s.expect(`,"labels":`)
		s.skipList()
	}
	s.expect("}")
	return hasBox
}

func (s *maskScanner) skipSourceID() {
	if bytes.HasPrefix(s.rest, []byte(`"`)) {
		s.text()
	} else {
		s.token()
	}
}

func (s *maskScanner) accept(text string) bool {
	if len(s.rest) < len(text) || string(s.rest[:len(text)]) != text {
		return false
	}
	s.rest = s.rest[len(text):]
	return true
}

func (s *maskScanner) expect(text string) { s.failed = !s.accept(text) || s.failed }

func isInNumber(c byte) bool {
	return c >= '0' && c <= '9' || c == '.' || c == '-' || c == '+' || c == 'e'
}

// token returns the characters of a number.
func (s *maskScanner) token() []byte {
	length := 0
	for length < len(s.rest) && isInNumber(s.rest[length]) {
		length++
	}
	token := s.rest[:length]
	s.rest, s.failed = s.rest[length:], s.failed || length == 0
	return token
}

func (s *maskScanner) integer() int {
	value, err := strconv.Atoi(string(s.token()))
	s.failed = s.failed || err != nil
	return value
}

func (s *maskScanner) float(bits int) float64 {
	value, err := strconv.ParseFloat(string(s.token()), bits)
	s.failed = s.failed || err != nil
	return value
}

// skipList passes over a list of numbers, or of such lists.
func (s *maskScanner) skipList() {
	s.expect("[")
	depth := 1
	for i, c := range s.rest {
		switch {
		case c == '[':
			depth++
		case c == ']':
			depth--
		case c != ',' && !isInNumber(c):
			s.failed = true
		}
		if depth == 0 {
			s.rest = s.rest[i+1:]
			return
		}
	}
	s.failed = true
}

// text leaves escapes and all but ASCII to the decoder.
func (s *maskScanner) text() string {
	quoted, isPlain := s.rest, true
	s.expect(`"`)
	for end := 1; end < len(quoted) && !s.failed; end++ {
		switch c := quoted[end]; {
		case c == '"' && isPlain:
			s.rest = quoted[end+1:]
			return string(quoted[1:end])
		case c == '"':
			var text string
			s.rest, s.failed = quoted[end+1:], json.Unmarshal(quoted[:end+1], &text) != nil
			return text
		case c == '\\':
			isPlain = false
			end++
		case c < ' ' || c > '~':
			isPlain = false
		}
	}
	s.failed = true
	return ""
}

// runLengths reads up to a closing quote. The only character of COCO's form that JSON escapes is the backslash.
func (s *maskScanner) runLengths() []byte {
	escaped, rest, found := bytes.Cut(s.rest, []byte(`"`))
	s.rest, s.failed, s.counts = rest, s.failed || !found, s.counts[:0]
	for {
		before, after, found := bytes.Cut(escaped, []byte(`\`))
		s.counts = append(s.counts, before...)
		if !found {
			return s.counts
		}
		escaped, found = bytes.CutPrefix(after, []byte(`\`))
		s.counts, s.failed = append(s.counts, '\\'), s.failed || !found
	}
}
