package preview

import (
	"cmp"
	"slices"

	"github.com/sambatch/sambatch"
)

// A card names this many of its image's masks.
const maxObjects = 12

// Card is one image on the page. A run stores it as JSON, so that a resumed run can show it too.
type Card struct {
	Name                 string
	Width, Height, Masks int
	// Objects holds the worst masks, worst first. Cards of earlier releases have none.
	Objects        []Object `json:",omitempty"`
	Photo, Overlay []byte
}

// Object is what a card says of one mask.
type Object struct {
	ID    int
	Class string `json:",omitempty"`
	Score float32
	// Quality orders the masks, and Reason says what lowers it.
	Quality float32 `json:"-"`
	Reason  string  `json:",omitempty"`
	// X and Y are a pixel of the mask, for its label.
	X, Y    int
	IsEmpty bool `json:",omitempty"`
}

// NewCard draws a finished image, and reorders the objects.
func NewCard(result sambatch.Result, objects []Object) (c Card, err error) {
	slices.SortStableFunc(objects, func(a, b Object) int { return cmp.Compare(a.Quality, b.Quality) })
	c = Card{
		Name: result.Name, Width: result.Size.X, Height: result.Size.Y, Masks: len(result.Masks),
		Objects: objects[:min(len(objects), maxObjects)],
	}
	c.Photo, c.Overlay, err = pictures(result)
	return c, err
}

// Unnamed counts the masks that the card draws and does not list.
func (c Card) Unnamed() int { return c.Masks - len(c.Objects) }

// Place is a position in a card's frame, in percent.
type Place struct{ Left, Top int }

// PlaceOf returns where an object's label goes. The picture is centred in a frame of 4 by 3.
func (c Card) PlaceOf(o Object) Place {
	frameWidth := max(float64(c.Width), float64(c.Height)*4/3)
	percent := func(position, length int, frame float64) int {
		const edge = 3 // a label at the very edge would be cut
		return min(max(int(100*(float64(position)+(frame-float64(length))/2)/frame), edge), 100-edge)
	}
	return Place{percent(o.X, c.Width, frameWidth), percent(o.Y, c.Height, frameWidth*3/4)}
}
