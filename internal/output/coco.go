package output

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/prompts"
)

// coco is built from the images' mask files, so that it is the same however often the run was resumed.
var coco = &Kind{
	Name: "coco", With: Masks.Name,
	Combined: cocoFile, Combine: writeCOCOFiles,
	Companions: cocoCompanions, CompanionPatterns: []string{cocoSplitFile("*"), cocoSplitImages("*"), cocoResultsFile},
}

const cocoFile = "coco.json"

// COCOForms are the ways to store a segmentation.
var COCOForms = []string{"rle", "counts", "polygon"}

// cocoWriter writes coco.json, or with other values for its last fields, a file of the folder coco.
type cocoWriter struct {
	listWriter
	run    *Run
	given  *prompts.Set
	nextID int
	inputs iter.Seq[Outcome]
	form   string

	// split is nil unless the file is one split's.
	split *cocoSplit
	// onlyMasks leaves out boxes, and the entries that have no mask.
	onlyMasks bool
	notice    func(string)

	// These are found only once a correction needs them.
	categories map[string]json.RawMessage
	lastFreeID int
}

func newCOCOWriter(run *Run) *cocoWriter {
	given := cmp.Or(run.Prompts, &prompts.Set{Classes: []string{"object"}})
	return &cocoWriter{run: run, given: given, inputs: run.Images, form: run.COCOForm, notice: run.Notice}
}

// write gives a data set, or for a detector's result list another such list.
func (c *cocoWriter) write(w io.Writer) error {
	c.Writer = w
	if c.given.Results {
		c.text("[")
		c.annotations()
		c.text("\n]\n")
		return c.err
	}
	c.text("{")
	top := c.split.withCategories(c.topLevel())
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
	if c.keepsOwnIDs() {
		return c.split.origin.COCO
	}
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

// keepsOwnIDs holds for a split that came from one of several COCO files. Their ids need not be kept apart there.
func (c *cocoWriter) keepsOwnIDs() bool { return c.split != nil && c.split.origin != nil }

func (c *cocoWriter) images() {
	for img := range c.inputs {
		fields := prompts.Fields{}
		switch given := c.given.ByImage[img.Name]; {
		case given != nil && given.Fields != "":
			fields = given.Fields.Unpack()
			fields.Respell("id", "file_name")
			if !c.keepsOwnIDs() {
				given.Origin.JoinImage(fields)
			}
			if given.Origin != nil {
				fields.Set("file_name", AsText(img.Name)) // each file named its images from a folder of its own
			}
		case !img.Has(Masks.Name) || c.given.COCO != nil && !img.IsCorrected:
			continue
		default:
			fields.Set("id", imageID(img.Name))
			fields.Set("file_name", AsText(img.Name))
		}
		if img.Done {
			fields.Set("width", img.Size.X)
			fields.Set("height", img.Size.Y)
		}
		if c.split != nil {
			fields.Set("file_name", AsText(strings.TrimPrefix(img.Name, c.split.prefix)))
		}
		c.item(fields)
	}
	for i := 0; i < len(c.given.Unused) && c.split == nil; i++ {
		c.item(c.given.Unused[i])
	}
}

func (c *cocoWriter) annotations() {
	for img := range c.inputs {
		if c.err != nil {
			return
		}
		given, highestID := c.given.ByImage[img.Name], -1
		if given != nil {
			highestID = len(given.Wanted())
		}
		masks, corrected := c.masksOf(img, highestID)
		if given != nil {
			masks = c.answer(img, given, masks, corrected)
		}
		for _, m := range masks {
			c.unprompted(img, m, corrected.Changes[m.Prompt+1])
		}
	}
}

// masksOf returns none for an image that failed, or whose mask file was edited into something else.
func (c *cocoWriter) masksOf(img Outcome, prompts int) ([]sambatch.Mask, Corrected) {
	if !img.Has(Masks.Name) {
		return nil, Corrected{}
	}
	data, err := c.run.Read(MasksFile(img.Name))
	if err != nil {
		c.fail(err)
		return nil, Corrected{}
	}
	masks, corrected, err := ParseCorrectedMasks(data, img.Size, prompts)
	if err != nil {
		c.notice(fmt.Sprintf("%s is left out of %s: %v; mend it, or delete it and run again", MasksFile(img.Name), cocoFile, err))
	}
	return masks, corrected
}

// answer gives each object its mask. A COCO file's entries that have none, such as crowds, are passed on as they came.
// It returns the masks that are left, which corrections have added.
func (c *cocoWriter) answer(img Outcome, given *prompts.Image, masks []sambatch.Mask, corrected Corrected) []sambatch.Mask {
	fromCOCO, prompt := c.keepsGivenIDs(), 0
	for _, object := range given.Objects {
		fields := object.Fields.Unpack()
		fields.Respell("id", "image_id", "category_id", "iscrowd", "score")
		renameCollisions(fields)
		if !c.keepsOwnIDs() {
			given.Origin.JoinAnnotation(fields)
		}
		change := corrected.Changes[prompt+1]
		hasMask := !object.Crowd && len(masks) > 0 && masks[0].Prompt == prompt && !change.Added
		isWanted := hasMask || fromCOCO && !c.onlyMasks && (object.Crowd || !corrected.isDeleted(prompt+1))
		if hasMask && change.Class != nil {
			object.Class = *change.Class
			isWanted = !fromCOCO || c.setCategory(fields, img.Name, object.Class, change.ClassName)
		}
		if hasMask {
			c.segment(fields, masks[0])
			if !fromCOCO {
				c.identify(fields, img.Name, object.Class, masks[0])
			}
			masks = masks[1:]
		} else if c.form == "polygon" {
			c.outlineGivenMask(fields, img)
		}
		if isWanted {
			c.split.shiftID(fields, "category_id")
			c.item(fields)
		}
		if !object.Crowd {
			prompt++
		}
	}
	return masks
}

// renameCollisions moves aside the fields that FiftyOne sets itself, since it fails on a second value.
func renameCollisions(fields prompts.Fields) {
	var confidence float64
	if fields["score"] == nil && json.Unmarshal(fields["confidence"], &confidence) == nil && string(fields["confidence"]) != "null" {
		fields["score"] = fields["confidence"]
	}
	for _, name := range []string{"label", "confidence", "bounding_box", "mask"} {
		if value := fields[name]; value != nil {
			fields["prompt_"+name] = value
			delete(fields, name)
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
	switch c.form {
	case "counts":
		fields.Set("segmentation", map[string]any{"size": a.Segmentation.Size, "counts": m.Counts})
	case "polygon":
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
	if c.onlyMasks {
		delete(fields, "bbox")
	}
}
