// Package preview builds a run's index.html: one file, with its pictures inside and no script.
package preview

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"iter"
	"slices"
)

// The page shows this many of the first images, and lists this many failures.
const (
	MaxImages   = 100
	maxFailures = 1000
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"dataURL": func(kind string, data []byte) template.URL {
		return template.URL("data:image/" + kind + ";base64," + base64.StdEncoding.EncodeToString(data))
	},
}).Parse(pageSource))

// Page is a whole run.
type Page struct {
	Model        string
	Done, Failed int
	// Worst and First name the files of cards. An image that is among both is shown once.
	Worst, First []string
	Failures     []string
}

// Fail counts an image's error, and lists the first ones.
func (p *Page) Fail(message string) {
	if p.Failed++; p.Failed <= maxFailures {
		p.Failures = append(p.Failures, message)
	}
}

// Write renders the page, with one card in memory at a time.
func (p *Page) Write(w io.Writer, read func(file string) ([]byte, error)) error {
	var readErr error
	cardsOf := func(files []string) iter.Seq[Card] {
		return func(yield func(Card) bool) {
			for _, file := range files {
				var c Card
				data, err := read(file)
				if err == nil {
					err = json.Unmarshal(data, &c)
				}
				if readErr = cmp.Or(readErr, err); err != nil || !yield(c) {
					return
				}
			}
		}
	}
	others := slices.DeleteFunc(slices.Clone(p.First), func(file string) bool { return slices.Contains(p.Worst, file) })
	err := pageTemplate.Execute(w, struct {
		*Page
		Others                 []string
		WorstCards, OtherCards iter.Seq[Card]
	}{p, others, cardsOf(p.Worst), cardsOf(others)})
	return errors.Join(err, readErr)
}
