package reviewpage

import (
	"cmp"
	"fmt"
	"image"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/review"
)

// The most items that one request may ask for: with their outlines, and without.
const maxCards, maxItems = 100, 1000

func (p *Page) summary(*http.Request) (reply, error) {
	s := p.folder.Summary()
	path, err := filepath.Abs(p.folder.Path())
	return reply{
		"name": filepath.Base(path), "path": path, "problems": s.Problems, "pending": s.Pending,
		"classes": append([]string{}, s.Classes...), "splits": append([]string{}, s.Splits...), "states": review.States,
	}, err
}

func (p *Page) findMasks(r *http.Request, most int) (review.Page, error) {
	q := queryOf(r)
	offset, limit := q.slice(most)
	if q.err != nil {
		return review.Page{}, q.err
	}
	return p.folder.Masks(review.Query{
		Class: q.Get("class"), Split: q.Get("split"), Name: q.Get("name"), State: review.State(q.Get("state")),
		Offset: offset, Limit: limit,
	}), nil
}

// order is masks without what it takes to draw them, and so reads no file.
func (p *Page) order(r *http.Request) (reply, error) {
	found, err := p.findMasks(r, maxItems)
	masks := []reply{}
	for _, entry := range found.Entries {
		masks = append(masks, reply{"image": escapeName(entry.Image), "id": entry.ID})
	}
	return reply{"total": found.Total, "masks": masks}, err
}

// card is one entry of the list. Trouble says why it has no picture.
type card struct {
	object
	Image     string `json:"image"`
	ImageName string `json:"imageName"`
	Trouble   string `json:"trouble,omitempty"`
}

func (p *Page) masks(r *http.Request) (reply, error) {
	found, err := p.findMasks(r, maxCards)
	if err != nil {
		return nil, err
	}
	cards, byImage := make([]card, len(found.Entries)), map[string][]int{}
	for i, entry := range found.Entries {
		listed := object{ID: entry.ID, Class: entry.Class, State: entry.State, Score: entry.PredictedIoU}
		listed.Reason = strings.Join(entry.Reasons, ", ")
		cards[i] = card{object: listed, Image: escapeName(entry.Image), ImageName: output.AsText(entry.Image)}
		byImage[entry.Image] = append(byImage[entry.Image], i)
	}
	for name, indexes := range byImage {
		_, sourceErr := p.sourceOf(escapeName(name))
		img, err := p.folder.Image(name)
		for _, i := range indexes {
			cards[i].draw(img, cmp.Or(sourceErr, err))
		}
	}
	return reply{"total": found.Total, "masks": cards}, nil
}

func (c *card) draw(img *review.Image, trouble error) {
	if trouble != nil {
		c.Trouble = trouble.Error()
	} else if found := findObject(img, c.ID); found != nil {
		c.object = describe(found, thumbnailDetail)
	} else {
		c.Frame = cornersOf(image.Rectangle{Max: img.Size})
	}
}

func (p *Page) problems(r *http.Request) (reply, error) {
	q := queryOf(r)
	found, total := p.folder.Problems(q.slice(maxItems))
	problems := []reply{}
	for _, problem := range found {
		place := problem.File
		if problem.Line > 0 {
			place = fmt.Sprintf("%s, line %d", problem.File, problem.Line)
		}
		problems = append(problems, reply{
			"kind": problem.Kind, "image": output.AsText(problem.Image), "reason": problem.Reason, "place": place,
		})
	}
	return reply{"total": total, "problems": problems}, q.err
}
