package prompts

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unsafe"
)

// maxXMLDepth is far more than a label file has.
const maxXMLDepth = 100

// element is an XML element without its attributes. Its name is in lower case. A nil element is empty.
type element struct {
	name     string
	content  []byte
	children []*element
	line     int
}

// child returns the first of that name, or nil.
func (e *element) child(name string) *element {
	for i := 0; e != nil && i < len(e.children); i++ {
		if e.children[i].name == name {
			return e.children[i]
		}
	}
	return nil
}

func (e *element) text() string {
	if e == nil {
		return ""
	}
	return strings.TrimSpace(string(e.content))
}

// numbers returns those of the named children.
func (e *element) numbers(names ...string) (values []float64, err error) {
	for _, name := range names {
		written := e.child(name).text()
		value, ok := finite(written)
		if !ok {
			return nil, atLine(e.line, fmt.Errorf("<%s> has %.60q for <%s>; write a number such as 12.5", e.name, written, name))
		}
		values = append(values, value)
	}
	return values, nil
}

var xmlDeclaration = regexp.MustCompile(`^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// declaredEncoding returns the encoding that an XML file names, unless that is Unicode, which needs no name.
func declaredEncoding(path string) string {
	if !vocFormat.hasExtension(path) {
		return ""
	}
	match := xmlDeclaration.FindSubmatch(headOf(path))
	if match == nil || strings.HasPrefix(strings.ToLower(string(match[1])), "utf") {
		return ""
	}
	return string(match[1])
}

// parseXML returns the one root element, which must have the given name.
func parseXML(source text, rootName string, memory *meter) (*element, error) {
	metered := &rowMeter{source: source.Reader(), memory: memory}
	decoder := xml.NewDecoder(metered)
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	document := &element{}
	open := []*element{document}
	for {
		token, err := decoder.Token()
		metered.endRow()
		line, _ := decoder.InputPos()
		var syntax *xml.SyntaxError
		switch {
		case metered.err != nil:
			return nil, metered.err
		case errors.Is(err, io.EOF) && document.children != nil:
			return document.children[0], nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("it has no <%s>; export it again, or delete it", rootName)
		case errors.As(err, &syntax):
			return nil, atLine(line, fmt.Errorf("this is not valid XML: %.200s; correct it, or export it again", syntax.Msg))
		case err != nil:
			return nil, atLine(line, err)
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			child := &element{name: strings.ToLower(token.Name.Local), line: line}
			switch {
			case parent == document && (child.name != rootName || document.children != nil):
				err = fmt.Errorf("<%.60s> is out of place; a Pascal VOC file is one <%s>, for one image", child.name, rootName)
			case len(open) > maxXMLDepth:
				err = fmt.Errorf("its elements nest over %d deep", maxXMLDepth)
			default:
				if err = memory.reserve(int(unsafe.Sizeof(*child)) + len(child.name)); err == nil {
					parent.children, err = appendWithin(memory, parent.children, child)
				}
			}
			open = append(open, child)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if parent.children == nil {
				parent.content, err = appendWithin(memory, parent.content, token...)
			}
		}
		if err != nil {
			return nil, atLine(line, err)
		}
	}
}
