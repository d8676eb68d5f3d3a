package textfile

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader turns UTF-16 into UTF-8, drops byte order marks and a final Ctrl-Z, and ends lines with \n.
// Other bytes stay as they are.
func NewReader(source io.Reader) io.Reader {
	return transform.NewReader(source, transform.Chain(unicode.BOMOverride(transform.Nop), &lineEnds{}))
}

// ctrlZ is what DOS programs, and `copy a+b` on Windows, put at the end of a file.
const ctrlZ = 0x1a

var byteOrderMark = []byte("\ufeff")

// lineEnds turns \r\n and \r into \n. It also drops Ctrl-Z at the very end, and a byte order mark that starts
// a line, which joining files leaves there.
type lineEnds struct {
	previous byte
	// heldCtrlZ counts those that are written only if something else follows them.
	heldCtrlZ int
}

func (l *lineEnds) Reset() { *l = lineEnds{} }

func (l *lineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		startsLine := l.previous == '\n' || l.previous == '\r'
		length := 1
		switch {
		case rest[0] == ctrlZ:
			l.heldCtrlZ++
		case rest[0] == '\n' && l.previous == '\r':
		case startsLine && bytes.HasPrefix(rest, byteOrderMark):
			length = len(byteOrderMark)
		case startsLine && !atEOF && bytes.HasPrefix(byteOrderMark, rest):
			return written, read, transform.ErrShortSrc
		case written == len(dst):
			return written, read, transform.ErrShortDst
		case l.heldCtrlZ > 0:
			dst[written] = ctrlZ
			written++
			l.heldCtrlZ--
			continue
		case rest[0] == '\r' || rest[0] == '\n':
			dst[written] = '\n'
			written++
		default:
			length = copy(dst[written:], rest[:plainLength(rest[:min(len(rest), len(dst)-written)])])
			written += length
		}
		l.previous = rest[length-1]
		read += length
	}
	return written, read, nil
}

// plainLength returns how many bytes at the start need no change.
func plainLength(text []byte) int {
	for _, special := range []byte{'\n', '\r', ctrlZ} {
		if i := bytes.IndexByte(text, special); i >= 0 {
			text = text[:i]
		}
	}
	return len(text)
}
