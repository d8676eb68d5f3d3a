package prompts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func joinedTexts(t *testing.T, texts ...string) (*Set, error) {
	var sets []*Set
	for _, text := range texts {
		path := filepath.Join(t.TempDir(), "prompts")
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		set, err := Read(path, ".", []string{"a.jpg", "b.jpg"}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		sets = append(sets, set)
	}
	return Join(sets, Options{})
}

// oneBoxDataSet has a box of the category with id 1.
func oneBoxDataSet(image string, id, width int, categories string) string {
	return fmt.Sprintf(`{"categories": %s, "images": [{"id": %d, "file_name": %q, "width": %d, "height": 80}],
		"annotations": [{"id": %[2]d, "image_id": %[2]d, "category_id": 1, "bbox": [%[2]d, 9, 20, 20]}]}`, categories, id, image, width)
}

func TestJoinedDataSetsKeepTheirIDsUnlessTheyClash(t *testing.T) {
	const catFirst = `[{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]`
	for _, c := range []struct {
		id         int
		categories string
		// want has the second file's image id, and its annotation's id, image id and category id.
		want    string
		classes []string
	}{
		{9, catFirst, "9 9 9 1", []string{"cat", "dog"}},
		{5, catFirst, "6 6 6 1", []string{"cat", "dog"}},
		{9, `[{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}]`, "9 9 9 2", []string{"cat", "dog"}},
		{9, `[{"id": 1, "name": "fox"}]`, "9 9 9 3", []string{"cat", "dog", "fox"}},
	} {
		set, err := joinedTexts(t, oneBoxDataSet("a.jpg", 5, 96, catFirst), oneBoxDataSet("b.jpg", c.id, 96, c.categories))
		if err != nil {
			t.Fatal(err)
		}
		b := set.ByImage["b.jpg"]
		entry, annotation := b.Fields.Unpack(), b.Objects[0].Fields.Unpack()
		b.Origin.JoinImage(entry)
		b.Origin.JoinAnnotation(annotation)
		got := fmt.Sprintf("%s %s %s %s", entry["id"], annotation["id"], annotation["image_id"], annotation["category_id"])
		if got != c.want || !slices.Equal(set.Classes, c.classes) {
			t.Errorf("with %s, the ids are %s and not %s, and the classes %v", c.categories, got, c.want, set.Classes)
		}
		if category := categoriesOf(set)[b.Objects[0].Class]; string(category["id"]) != string(annotation["category_id"]) {
			t.Errorf("with %s, the class is that of category %s", c.categories, category["id"])
		}
	}
}

func TestJoinRefusesTwoSizesForOneImage(t *testing.T) {
	const categories = `[{"id": 1, "name": "cat"}]`
	if _, err := joinedTexts(t, oneBoxDataSet("a.jpg", 1, 96, categories), oneBoxDataSet("a.jpg", 2, 48, categories)); err == nil {
		t.Error("an image of 96 and of 48 pixels was taken")
	}
}
