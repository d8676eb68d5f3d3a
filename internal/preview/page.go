// Package preview builds a run's index.html: one file, with its pictures inside and no script.
package preview

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"slices"
	"sync"

	"github.com/sambatch/sambatch"
)

// The page shows this many images and lists this many failures.
const (
	MaxImages   = 100
	maxFailures = 1000
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Parse(pageSource))

// Page collects a run's results. Its methods are safe for concurrent use.
type Page struct {
	mutex    sync.Mutex
	cards    []card
	failures []string
}

type card struct {
	Name                 string
	Width, Height, Masks int
	Photo, Overlay       template.URL
}

// Add shows a finished image. The caller picks which MaxImages those are.
func (p *Page) Add(result sambatch.Result) error {
	c := card{Name: result.Name, Width: result.Size.X, Height: result.Size.Y, Masks: len(result.Masks)}
	var err error
	if c.Photo, c.Overlay, err = pictures(result.Resized, result.Masks); err != nil {
		return err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cards = append(p.cards, c)
	return nil
}

// Fail lists an image's error.
func (p *Page) Fail(err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.failures) < maxFailures {
		p.failures = append(p.failures, err.Error())
	}
}

// Summary is what the page says of the whole run.
type Summary struct {
	Model        string
	Done, Failed int
}

// Write renders the page, in order of name.
func (p *Page) Write(w io.Writer, summary Summary) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	slices.SortFunc(p.cards, func(a, b card) int { return cmp.Compare(a.Name, b.Name) })
	slices.Sort(p.failures)
	return pageTemplate.Execute(w, struct {
		Summary
		Cards    []card
		Failures []string
	}{summary, p.cards, p.failures})
}
