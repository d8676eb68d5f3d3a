package reviewpage

import (
	"cmp"
	"math"
	"net/http"
	"slices"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/review"
)

// A browser draws this many outlines, or this much of them, without stalling.
const maxDrawn, maxOutlineBytes = 2000, 4 << 20

// read returns an image at the revision that the page has, if that was the last one read, and else as it is now.
func (p *Page) read(escapedName, revision string) (*review.Image, error) {
	name := unescapeName(escapedName)
	if last := p.lastRead.Load(); last != nil && last.Name == name && last.Revision == revision {
		return last, nil
	}
	return p.keep(p.folder.Image(name))
}

func (p *Page) keep(img *review.Image, err error) (*review.Image, error) {
	if err == nil {
		p.lastRead.Store(img)
	}
	return img, err
}

// image describes an image, and one of its objects in full.
func (p *Page) image(r *http.Request) (reply, error) {
	q := queryOf(r)
	id := int(q.number("id", 0, math.MaxInt32))
	if _, err := p.sourceOf(q.Get("image")); err != nil || q.err != nil {
		return nil, cmp.Or(q.err, err)
	}
	img, err := p.read(q.Get("image"), q.Get("revision"))
	if err != nil {
		return nil, err
	}
	return describeImage(img, id), nil
}

func describeImage(img *review.Image, id int) reply {
	notices := append([]string{}, img.Notices...)
	if img.Locked != "" {
		notices = append(notices, img.Locked)
	}
	described := reply{
		"image": escapeName(img.Name), "imageName": output.AsText(img.Name), "split": img.Split,
		"width": img.Size.X, "height": img.Size.Y, "revision": img.Revision, "notices": notices, "object": nil,
	}
	if found := findObject(img, id); found != nil {
		described["object"] = describe(found, fullDetail)
	}
	return described
}

// objectsInView gives the largest, if there are too many to draw.
func (p *Page) objectsInView(r *http.Request) (reply, error) {
	q := queryOf(r)
	img, err := p.read(q.Get("image"), q.Get("revision"))
	if err != nil {
		return nil, err
	}
	window, scale := q.window(img.Size), q.number("scale", 1e-9, 1e3)
	if q.err != nil {
		return nil, q.err
	}
	type sized struct {
		*review.Object
		area int64
	}
	var inView []sized
	for i := range img.Objects {
		// An empty mask without a prompt has no place, and is listed wherever the view is.
		if o, extent := &img.Objects[i], extentOf(&img.Objects[i]); extent.Overlaps(window) || extent.Empty() {
			inView = append(inView, sized{o, o.Mask.Area()})
		}
	}
	slices.SortStableFunc(inView, func(a, b sized) int { return cmp.Compare(b.area, a.area) })
	objects, outlineBytes := []object{}, 0
	for _, o := range inView {
		if len(objects) == maxDrawn || outlineBytes > maxOutlineBytes {
			break
		}
		described := describeAt(o.Object, scale)
		objects = append(objects, described)
		outlineBytes += len(described.Outline)
	}
	slices.SortFunc(objects, func(a, b object) int { return a.ID - b.ID })
	return reply{"objects": objects, "inView": len(inView)}, nil
}
