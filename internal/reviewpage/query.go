package reviewpage

import (
	"cmp"
	"fmt"
	"image"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sambatch/sambatch/internal/server"
)

// query reads a request's parameters, and keeps the first complaint.
type query struct {
	url.Values
	err error
}

func queryOf(r *http.Request) *query { return &query{Values: r.URL.Query()} }

func (q *query) refuse(format string, args ...any) {
	q.err = cmp.Or(q.err, server.Refuse(http.StatusBadRequest, format, args...))
}

func (q *query) number(name string, least, most float64) float64 {
	value, err := strconv.ParseFloat(q.Get(name), 64)
	if err != nil || !(value >= least && value <= most) {
		q.refuse("%s: use a number from %g to %g", name, least, most)
		return least
	}
	return value
}

// slice reads which part of a list is wanted.
func (q *query) slice(mostItems int) (offset, limit int) {
	const farBeyondAnyList = 1 << 30
	return int(q.number("offset", 0, farBeyondAnyList)), int(q.number("limit", 1, float64(mostItems)))
}

// window reads a part of an image of the given size.
func (q *query) window(size image.Point) (part image.Rectangle) {
	_, err := fmt.Sscanf(q.Get("window"), "%d,%d,%d,%d", &part.Min.X, &part.Min.Y, &part.Max.X, &part.Max.Y)
	if part = part.Intersect(image.Rectangle{Max: size}); err != nil || part.Empty() {
		q.refuse("window: use x0,y0,x1,y1 within the image's %d x %d pixels", size.X, size.Y)
	}
	return part
}
