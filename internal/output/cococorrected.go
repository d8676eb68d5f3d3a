package output

import (
	"encoding/json"
	"fmt"
	"path"
	"strconv"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/prompts"
)

// This file gives added objects and changed classes the ids that a COCO file of prompts has, or leaves free.

// keepsGivenIDs holds where the prompts are a COCO data set or a result list.
func (c *cocoWriter) keepsGivenIDs() bool { return c.given.COCO != nil || c.given.Results }

// unprompted writes an automatic mask, or an added one.
func (c *cocoWriter) unprompted(img Outcome, m sambatch.Mask, change Change) {
	fields, class := prompts.Fields{}, 0
	if change.Class != nil {
		class = *change.Class
	}
	c.segment(fields, m)
	switch {
	case !change.Added || !c.keepsGivenIDs():
		c.identify(fields, img.Name, class, m)
	case !c.setCategory(fields, img.Name, class, change.ClassName):
		return
	case c.given.Results:
		c.nameResultsImage(fields, img.Name)
		fields.Set("score", m.PredictedIoU)
	default:
		fields.Set("id", c.freeID())
		fields.Set("image_id", c.givenImageID(img.Name))
	}
	c.split.shiftID(fields, "category_id")
	c.item(fields)
}

// setCategory is false for a class that only another split's file lists.
func (c *cocoWriter) setCategory(fields prompts.Fields, image string, class int, name string) bool {
	if c.categories == nil {
		c.categories = c.givenCategories()
	}
	id := c.categories[name]
	switch {
	case id != nil:
		fields.Set("category_id", id)
	case c.keepsOwnIDs():
		c.run.Notice(fmt.Sprintf("an object of %s is left out of %s, whose prompts have no category %q; add it to them",
			image, cocoSplitFile(c.split.name), name))
		return false
	default:
		fields.Set("category_id", class)
	}
	return true
}

// givenCategories returns each class's id by its name. Without a list of categories, the annotations show them.
func (c *cocoWriter) givenCategories() map[string]json.RawMessage {
	ids := map[string]json.RawMessage{}
	var categories []prompts.Fields
	if !c.given.Results {
		_ = json.Unmarshal(c.topLevel()["categories"], &categories) // there may be none
	}
	for _, category := range categories {
		category.Respell("id", "name")
		name := jsonText(category["name"])
		if name == "" {
			name = jsonText(category["id"])
		}
		ids[AsText(name)] = category["id"]
	}
	if len(ids) > 0 {
		return ids
	}
	for img := range c.run.Images {
		for _, object := range c.given.ByImage[img.Name].Wanted() {
			if name := AsText(LabelOf(c.given, object).Class); ids[name] == nil {
				fields := object.Fields.Unpack()
				fields.Respell("category_id")
				ids[name] = fields["category_id"]
			}
		}
	}
	return ids
}

// jsonText returns a string's content, or another value as it is written.
func jsonText(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// freeID counts on from the highest id in the prompts, so that no deleted object's id comes back.
func (c *cocoWriter) freeID() int {
	if c.lastFreeID == 0 {
		for _, img := range c.given.ByImage {
			for _, object := range img.Objects {
				fields := object.Fields.Unpack()
				img.Origin.JoinAnnotation(fields) // this lowers no id
				if id, isWhole := wholeID(fields, "id"); isWhole {
					c.lastFreeID = max(c.lastFreeID, id)
				}
			}
		}
	}
	c.lastFreeID++
	return c.lastFreeID
}

// givenImageID returns the id that the list of images has.
func (c *cocoWriter) givenImageID(name string) any {
	given := c.given.ByImage[name]
	if given == nil || given.Fields == "" {
		return imageID(name)
	}
	fields := given.Fields.Unpack()
	fields.Respell("id")
	if !c.keepsOwnIDs() {
		given.Origin.JoinImage(fields)
	}
	return fields["id"]
}

// nameResultsImage names it as its other results do, or else as such lists usually do.
func (c *cocoWriter) nameResultsImage(fields prompts.Fields, name string) {
	if given := c.given.ByImage[name]; given != nil && len(given.Objects) > 0 {
		other := given.Objects[0].Fields.Unpack()
		other.Respell("image_id", "file_name")
		for _, key := range []string{"image_id", "file_name"} {
			if other[key] != nil {
				fields[key] = other[key]
			}
		}
		return
	}
	fields.Set("file_name", AsText(name))
	fields.Set("image_id", AsText(stem(path.Base(name))))
	if number, err := strconv.Atoi(stem(path.Base(name))); err == nil {
		fields.Set("image_id", number)
	}
}
