package prompts

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// thousands could be grouped digits as well as three decimals.
var thousands = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)

var errNoHeader = errors.New("the file has no header, and this row does not show what its cells are; " +
	"check its numbers, or add a header such as image,left,top,right,bottom,class")

const (
	separators     = ",;\t|"
	maxTitleLines  = 20
	maxHeaderBytes = 1 << 20
)

// table is a CSV file whose header has been found.
type table struct {
	source text
	memory *meter

	columns
	separator rune
	// The rows start after this many lines and bytes.
	headerLine, headerEnd int
	decimal               string // the mark that the file's numbers use, if any shows it
}

func (t *table) newParser(source io.Reader) *csv.Reader {
	parser := csv.NewReader(source)
	parser.Comma, parser.FieldsPerRecord, parser.TrimLeadingSpace = t.separator, -1, t.separator != '\t'
	parser.ReuseRecord = true
	return parser
}

// findTable looks for the header under any titles, with each separator in turn.
func findTable(source text, memory *meter) (*table, error) {
	t := &table{source: source, memory: memory}
	metered := &rowMeter{source: source.Reader(), memory: memory}
	lines := bufio.NewScanner(metered)
	lines.Buffer(nil, maxHeaderBytes)
	mostKnown, mayBeRow := 0, true
	failure := errors.New("line 1: this is neither JSON nor CSV with a header such as image,left,top,right,bottom or image,x,y")
	for t.headerLine < maxTitleLines && lines.Scan() && lines.Err() == nil {
		t.headerLine++
		t.headerEnd += len(lines.Bytes()) + len("\n")
		for _, t.separator = range separators {
			cells, _ := t.newParser(bytes.NewReader(lines.Bytes())).Read()
			if t.columns = columnsOf(cells); t.image >= 0 && t.hasPrompts() {
				return t, atLine(t.headerLine, t.checkHeader())
			}
			if err := t.otherTool(); err != nil {
				return nil, err
			}
			if known, err := t.lack(); known > mostKnown {
				mostKnown, failure = known, atLine(t.headerLine, err)
			}
			if like, found := columnsLike(trimmed(cells)); found && mayBeRow {
				t.columns, t.headerLine, t.headerEnd = like, 0, 0
				return t, nil
			}
			if mostKnown == 0 && mayBeRow && len(cells) > 2 && imageExtension.MatchString(fold(cells[0])) {
				failure = atLine(t.headerLine, errNoHeader)
			}
		}
		// Rows under a header that is not understood must not pass for a file without one.
		line := fold(strings.Trim(lines.Text(), separators+` "`))
		hasNoBox := line == "" || imageExtension.MatchString(line) || line[0] == '#'
		mayBeRow = mayBeRow && hasNoBox && !strings.ContainsAny(line, separators)
	}
	if err := lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return nil, err
	}
	return nil, failure
}

func (t *table) checkHeader() error {
	seen := map[string]bool{}
	for i, key := range t.keys {
		if key != "" && seen[key] {
			return fmt.Errorf("two columns are called %q; rename one", t.header[i])
		}
		seen[key] = true
	}
	return nil
}

// eachRow visits the rows that hold data, without the spaces around their cells. A row may lack its last cells.
func (t *table) eachRow(visit func(row []string, line int) error) error {
	source := t.source.Reader()
	if _, err := io.CopyN(io.Discard, source, int64(t.headerEnd)); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	metered := &rowMeter{source: source, memory: t.memory}
	parser, joinedKeys := t.newParser(metered), strings.Join(t.keys, "")
	for {
		row, err := parser.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case metered.err != nil:
			return metered.err
		case err != nil:
			if broken := new(csv.ParseError); errors.As(err, &broken) {
				return atLine(t.headerLine+broken.StartLine, broken.Err)
			}
			return err
		}
		metered.endRow()
		line, _ := parser.FieldPos(0)
		line += t.headerLine
		cells := trimmed(row)
		switch {
		case len(cells) > len(t.keys):
			err = fmt.Errorf("it has %d cells, and the header %d; put a value with %q in quotes",
				len(row), len(t.keys), t.separator)
		case len(cells) == 0, len(cells) == 1 && strings.HasPrefix(cells[0], "#"), spells(cells, joinedKeys):
			// This is a blank row, a comment, or the header again where files were joined.
		default:
			err = visit(cells, line)
		}
		if err != nil {
			return atLine(line, err)
		}
	}
}

// trimmed drops the spaces around each cell, and the empty cells at the end.
func trimmed(row []string) []string {
	length := 0
	for i := range row {
		row[i] = strings.TrimSpace(row[i])
		if row[i] != "" {
			length = i + 1
		}
	}
	return row[:length]
}

// spells reports whether the cells, taken as column names, make up the joined keys.
func spells(cells []string, joinedKeys string) bool {
	for _, name := range cells {
		rest, found := strings.CutPrefix(joinedKeys, columnKey(name))
		if !found {
			return false
		}
		joinedKeys = rest
	}
	return joinedKeys == ""
}

// findDecimalMark reads on until a coordinate shows it, since the first row's meaning may depend on the last.
func (t *table) findDecimalMark() error {
	errFound, places := errors.New("found"), slices.Concat(t.box, t.point)
	err := t.eachRow(func(row []string, _ int) error {
		for _, place := range places {
			text := cell(row, place)
			if mark := strings.LastIndexAny(text, ".,"); mark >= 0 && !thousands.MatchString(text) {
				t.decimal = text[mark : mark+1]
				return errFound
			}
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return nil
	}
	return err
}

// numbers returns nil if all the cells are empty.
func (t *table) numbers(row []string, places []int) (values []float64, err error) {
	if !slices.ContainsFunc(places, func(place int) bool { return cell(row, place) != "" }) {
		return nil, nil
	}
	values = make([]float64, 0, len(places))
	for _, place := range places {
		text, decimal := strings.ReplaceAll(cell(row, place), "\u2212", "-"), t.decimal
		if decimal == "" && t.separator != ';' {
			decimal = "."
		}
		if thousands.MatchString(text) && (decimal == "" || !strings.Contains(text, decimal)) {
			return nil, fmt.Errorf("%s is %q, which could have decimals or thousands; "+
				"save numbers without grouping, or with two decimals", t.header[place], text)
		}
		value, ok := finite(strings.Replace(text, ",", ".", 1))
		if !ok {
			return nil, fmt.Errorf("%s is %q, which is no plain number", t.header[place], cell(row, place))
		}
		values = append(values, value)
	}
	return values, nil
}

// boxOf returns nil for a row that has no box.
func (t *table) boxOf(row []string) (values []float64, err error) {
	if t.list < 0 {
		places := t.box
		// A polygon may have fewer corners than the header.
		for len(places) > 4 && cell(row, places[len(places)-2]) == "" && cell(row, places[len(places)-1]) == "" {
			places = places[:len(places)-2]
		}
		return t.numbers(row, places)
	}
	isGap := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;[]()", r) }
	for word := range strings.FieldsFuncSeq(cell(row, t.list), isGap) {
		value, ok := finite(word)
		if !ok || len(values) == 4 {
			return nil, t.notOneBox(row)
		}
		values = append(values, value)
	}
	if len(values)%4 != 0 {
		return nil, t.notOneBox(row)
	}
	return values, nil
}

func (t *table) notOneBox(row []string) error {
	return fmt.Errorf("%s is %.60q, and not four numbers; give each box a row, as in \"[10, 20, 50, 60]\"",
		t.header[t.list], cell(row, t.list))
}

func cell(row []string, place int) string {
	if place < 0 || place >= len(row) {
		return ""
	}
	return row[place]
}
