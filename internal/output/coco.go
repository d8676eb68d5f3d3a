package output

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/prompts"
)

// coco is built from the images' mask files, so that it is the same however often the run was resumed.
var coco = &Kind{
	Name: "coco", With: Masks.Name,
	Combined: cocoFile,
	Combine: func(sink Sink, run *Run) error {
		return sink.File(cocoFile, func(w io.Writer) error { return writeCOCO(w, run) })
	},
}

const cocoFile = "coco.json"

// COCOForms are the ways to store a segmentation.
var COCOForms = []string{"rle", "counts", "polygon"}

type cocoWriter struct {
	listWriter
	run    *Run
	given  *prompts.Set
	nextID int
}

// writeCOCO writes a data set, or for a detector's result list another such list.
func writeCOCO(w io.Writer, run *Run) error {
	c := &cocoWriter{listWriter: listWriter{Writer: w}, run: run, given: run.Prompts}
	if c.given == nil {
		c.given = &prompts.Set{Classes: []string{"object"}}
	}
	if c.given.Results {
		c.text("[")
		c.annotations()
		c.text("\n]\n")
		return c.err
	}
	c.text("{")
	top := c.topLevel()
	for _, key := range slices.Sorted(maps.Keys(top)) {
		quoted, _ := json.Marshal(key)
		c.text("%s: %s,\n", quoted, top[key])
	}
	c.text(`"images": [`)
	c.images()
	c.text("\n],\n" + `"annotations": [`)
	c.annotations()
	c.text("\n]}\n")
	return c.err
}

// categoryID keeps bare numbers, and counts named classes from 1 as COCO does.
func (c *cocoWriter) categoryID(class int) int { return class + min(len(c.given.Classes), 1) }

func (c *cocoWriter) topLevel() prompts.Fields {
	if c.given.COCO != nil {
		return c.given.COCO
	}
	top, categories := prompts.Fields{}, []map[string]any{}
	for class, name := range c.given.ClassNames() {
		categories = append(categories, map[string]any{"id": c.categoryID(class), "name": name})
	}
	top.Set("info", map[string]string{"description": "Masks from sambatch"})
	top.Set("categories", categories)
	return top
}

func (c *cocoWriter) images() {
	for img := range c.run.Images {
		fields := prompts.Fields{}
		switch given := c.given.ByImage[img.Name]; {
		case given != nil && given.Fields != "":
			fields = given.Fields.Unpack()
			fields.Respell("id", "file_name")
		case !img.Has(Masks.Name) || c.given.COCO != nil:
			continue
		default:
			fields.Set("id", imageID(img.Name))
			fields.Set("file_name", AsText(img.Name))
		}
		if img.Done {
			fields.Set("width", img.Size.X)
			fields.Set("height", img.Size.Y)
		}
		c.item(fields)
	}
	for _, fields := range c.given.Unused {
		c.item(fields)
	}
}

func (c *cocoWriter) annotations() {
	for img := range c.run.Images {
		if c.err != nil {
			return
		}
		if given := c.given.ByImage[img.Name]; given != nil {
			c.answer(img.Name, given.Objects, c.masksOf(img, len(given.Wanted())))
			continue
		}
		for _, m := range c.masksOf(img, -1) {
			fields := prompts.Fields{}
			c.segment(fields, m)
			c.identify(fields, img.Name, 0, m)
			c.item(fields)
		}
	}
}

// masksOf returns none for an image that failed, or whose mask file was edited into something else.
func (c *cocoWriter) masksOf(img Outcome, prompts int) []sambatch.Mask {
	if !img.Has(Masks.Name) {
		return nil
	}
	data, err := c.run.Read(MasksFile(img.Name))
	if err != nil {
		c.fail(err)
		return nil
	}
	masks, err := ParseMasks(data, img.Size, prompts)
	if err != nil {
		c.run.Notice(fmt.Sprintf("%s is left out of %s: %v; mend it, or delete it and run again", MasksFile(img.Name), cocoFile, err))
	}
	return masks
}

// answer gives each object its mask. A COCO file's entries that have none, such as crowds, are passed on as they came.
func (c *cocoWriter) answer(name string, objects []prompts.Object, masks []sambatch.Mask) {
	fromCOCO, prompt := c.given.COCO != nil || c.given.Results, 0
	for _, object := range objects {
		fields := object.Fields.Unpack()
		fields.Respell("id", "image_id", "category_id", "iscrowd", "score")
		hasMask := !object.Crowd && len(masks) > 0 && masks[0].Prompt == prompt
		if hasMask {
			c.segment(fields, masks[0])
			if !fromCOCO {
				c.identify(fields, name, object.Class, masks[0])
			}
			masks = masks[1:]
		}
		if hasMask || fromCOCO {
			c.item(fields)
		}
		if !object.Crowd {
			prompt++
		}
	}
}

// identify numbers annotations through the file. An id from a prompt file need not be unique, so it moves aside.
func (c *cocoWriter) identify(fields prompts.Fields, name string, class int, m sambatch.Mask) {
	if fields["id"] != nil {
		fields["prompt_id"] = fields["id"]
	}
	c.nextID++
	fields.Set("id", c.nextID)
	fields.Set("image_id", imageID(name))
	fields.Set("category_id", c.categoryID(class))
	if fields["score"] == nil {
		fields.Set("score", m.PredictedIoU)
	}
}

func (c *cocoWriter) segment(fields prompts.Fields, m sambatch.Mask) {
	a := annotationOf(0, m)
	switch {
	case c.run.COCOForm == "counts":
		fields.Set("segmentation", map[string]any{"size": a.Segmentation.Size, "counts": m.Counts})
	case c.run.COCOForm == "polygon" && a.Area > 0: // pycocotools fails on an empty list of polygons
		fields.Set("segmentation", flatPolygons(m, c.run.Simplify))
	default:
		fields.Set("segmentation", a.Segmentation)
	}
	fields.Respell("bbox")
	if fields["bbox"] != nil && fields["prompt_bbox"] == nil {
		fields["prompt_bbox"] = fields["bbox"]
	}
	fields.Set("bbox", a.Box)
	fields.Set("area", a.Area)
	fields.Set("iscrowd", 0)
	fields.Set("predicted_iou", a.PredictedIoU)
}

func flatPolygons(m sambatch.Mask, simplify float64) (polygons [][]int) {
	for _, outline := range polygonsOf(m, simplify) {
		var flat []int
		for _, corner := range outline {
			flat = append(flat, corner.X, corner.Y)
		}
		polygons = append(polygons, flat)
	}
	return polygons
}
