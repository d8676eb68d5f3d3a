package prompts

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// boxColumns is one way to name a box's four columns.
type boxColumns struct{ names, format string }

// Column names are compared in lower case, without anything but letters and digits. In each list, earlier ones win.
var (
	imageColumns = strings.Fields("image filename file imagepath imagename filepath path imagefile imagefilename " +
		"img imgpath imgname imgfile fname imageid imgid imageurl url name")
	classColumns = strings.Fields("class classname classid category categoryid")
	// otherClassColumns come after "label", which in a file of points says which side of the mask a point is on.
	otherClassColumns = strings.Fields("labelname categoryname labels cls classes classlabel classidx labelid objectclass name")
	labelColumns      = strings.Fields("label labels pointlabel pointlabels")
	angleColumns      = strings.Fields("angle rotation theta")
	scoreColumns      = strings.Fields("score confidence conf")

	plainBoxes = []boxColumns{
		{"x0 y0 x1 y1", corners}, {"x1 y1 x2 y2", corners}, {"xmin ymin xmax ymax", corners}, {"left top right bottom", corners},
		{"x y w h", cornerAndSize}, {"x y width height", cornerAndSize}, {"left top width height", cornerAndSize},
	}
	// otherBoxes are tried after the plain ones, and may have a boxPrefix.
	otherBoxes = slices.Concat(plainBoxes,
		[]boxColumns{{"minx miny maxx maxy", corners}, {"xtl ytl xbr ybr", corners}},
		withSizes(cornerAndSize, "left top", "xmin ymin", "x0 y0", "x1 y1"),
		withSizes(centreAndSize, "xcenter ycenter", "centerx centery", "xcentre ycentre", "centrex centrey", "cx cy", "xc yc"))
	boxPrefix = regexp.MustCompile(`^(boundingbox|bndbox|bbox|box|bb|rect|roi)`)
	// listColumns hold a whole box in one cell.
	listColumns = strings.Fields("xyxy cxcywh xywh bbox box boundingbox")
)

func withSizes(format string, places ...string) (sets []boxColumns) {
	for _, place := range places {
		sets = append(sets, boxColumns{place + " w h", format}, boxColumns{place + " width height", format})
	}
	return sets
}

// columns says what the cells of a CSV file's rows mean.
type columns struct {
	header, keys []string
	// These hold places in a row, or -1 or nil. A box is four cells, a polygon's corners, or a list in one cell.
	image, class, prompt, label, list int
	box, point, size                  []int
	// format is what the box's numbers are, or empty if nothing shows that. isNamed says that the header leaves no doubt.
	format  string
	isNamed bool
}

func columnKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// first returns the place of the first name that the header has, unless that column is the image's.
func (c *columns) first(names ...string) int {
	for _, name := range names {
		if i := slices.Index(c.keys, name); i >= 0 && i != c.image {
			return i
		}
	}
	return -1
}

// placesOf returns nil unless the keys have all of the names.
func placesOf(keys []string, names string) (places []int) {
	for name := range strings.FieldsSeq(names) {
		if places = append(places, slices.Index(keys, name)); slices.Contains(places, -1) {
			return nil
		}
	}
	return places
}

func columnsOf(header []string) columns {
	c := columns{header: header, keys: make([]string, len(header)), image: -1, list: -1}
	for i, name := range header {
		c.keys[i] = columnKey(name)
	}
	c.image = c.first(imageColumns...)
	c.findBox()
	c.prompt, c.label, c.class = c.first("prompt"), -1, c.first(classColumns...)
	if c.point != nil {
		c.label = c.first(labelColumns...)
	} else if c.class < 0 {
		c.class = c.first("label")
	}
	if c.class < 0 {
		c.class = c.first(slices.DeleteFunc(slices.Clone(otherClassColumns), func(name string) bool {
			return c.point != nil && slices.Contains(labelColumns, name)
		})...)
	}
	return c
}

// bareKeys returns the keys without any boxPrefix. Beside bbox_width, a plain width is not the box's.
func (c *columns) bareKeys() []string {
	bare := slices.Clone(c.keys)
	prefixed := map[string]bool{}
	for i, key := range c.keys {
		if bare[i] = boxPrefix.ReplaceAllString(key, ""); bare[i] != key {
			prefixed[bare[i]] = true
		}
	}
	for i, key := range c.keys {
		if prefixed[key] {
			bare[i] = ""
		}
	}
	return bare
}

func (c *columns) takeBox(keys []string, sets []boxColumns) bool {
	for _, set := range sets {
		if c.box = placesOf(keys, set.names); c.box != nil {
			// YOLO's tools call the centre x and y.
			c.format, c.isNamed = set.format, !strings.HasPrefix(set.names, "x y ")
			return true
		}
	}
	return false
}

// takeFurtherCorners adds x3,y3 and so on to x1,y1,x2,y2, which then are a polygon's first corners and no box.
func (c *columns) takeFurtherCorners() {
	first, err := strconv.Atoi(strings.TrimPrefix(c.keys[c.box[0]], "x"))
	if err != nil {
		return
	}
	const mostCorners = 100
	for number := first + 2; number < first+mostCorners; number++ {
		corner := placesOf(c.keys, fmt.Sprintf("x%d y%d", number, number))
		if corner == nil {
			return
		}
		c.box = append(c.box, corner...)
	}
}

func (c *columns) findBox() {
	c.point, c.size = placesOf(c.keys, "x y"), placesOf(c.keys, "width height")
	switch {
	case c.takeBox(c.keys, plainBoxes):
		c.takeFurtherCorners()
	case c.takeBox(c.bareKeys(), otherBoxes):
		if c.point != nil && c.box[0] != c.point[0] {
			c.box, c.format = nil, "" // in a file of points, they are just more columns
		}
	case c.point == nil:
		c.list = c.first(listColumns...)
		if key := cell(c.keys, c.list); key == corners || key == centreAndSize {
			c.format, c.isNamed = key, true
		}
	}
	if c.box != nil && c.format != corners {
		c.point = nil
	}
	if c.size != nil && slices.Contains(c.box, c.size[0]) {
		c.size = nil
	}
}

func (c *columns) hasPrompts() bool { return c.box != nil || c.point != nil || c.list >= 0 }

// otherTool names an export that packs its shapes into JSON inside cells.
func (c *columns) otherTool() error {
	switch {
	case slices.Contains(c.keys, "regionshapeattributes"):
		return errors.New("this is a CSV export of VIA (VGG Image Annotator), which is not read; export the project as COCO instead")
	case placesOf(c.keys, "annotationid annotator") != nil:
		return errors.New("this is a CSV export of Label Studio, which is not read; export the project as COCO or YOLO instead")
	}
	return nil
}

// lack says what keeps the cells from being a header, and how many of them are known. It is nil if none is.
func (c *columns) lack() (known int, err error) {
	if c.hasPrompts() {
		return max(2, len(c.box)), errors.New(`the header has no column for the image's name; call that one "image"`)
	}
	bare, lacking := c.bareKeys(), []string(nil)
	for _, set := range slices.Concat([]boxColumns{{names: "x y"}}, otherBoxes) {
		names := strings.Fields(set.names)
		absent := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(bare, name) })
		// Width and height alone are more likely the image's.
		if has := len(names) - len(absent); has > known && (slices.Contains(bare, names[0]) || slices.Contains(bare, names[1])) {
			known, lacking = has, absent
		}
	}
	switch {
	case known > 0:
		return known + 1, fmt.Errorf("the header lacks the column %s; add or rename it", strings.Join(lacking, " and "))
	case c.image >= 0:
		return 1, errors.New("the header has no columns for a box or a point; call them left,top,right,bottom or x,y")
	}
	return 0, nil
}

// headerless has the layouts that tools write without a header, by which cells are text and which are numbers.
var headerless = map[string]struct{ header, format string }{
	"tnnnnt":   {"image x1 y1 x2 y2 class", corners},                            // RetinaNet
	"tnnnntnn": {"class x y w h image image_width image_height", cornerAndSize}, // makesense.ai
	"tnnnn":    {"image x1 y1 x2 y2", ""},
	"ttnnnn":   {"image class x1 y1 x2 y2", ""},
}

// columnsLike takes the first row of a file that has no header.
func columnsLike(row []string) (c columns, found bool) {
	var shape strings.Builder
	for _, text := range row {
		if _, isNumber := finite(strings.Replace(text, ",", ".", 1)); isNumber {
			shape.WriteByte('n')
		} else {
			shape.WriteByte('t')
		}
	}
	layout, found := headerless[shape.String()]
	if shape.String() == "tnnnntnn" && imageExtension.MatchString(fold(row[0])) {
		layout.header, layout.format = "image x1 y1 x2 y2 class width height", corners // SKU-110K
	}
	c = columnsOf(strings.Fields(layout.header))
	c.format, c.isNamed = layout.format, false
	return c, found
}
