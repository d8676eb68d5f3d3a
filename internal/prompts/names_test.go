package prompts

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// landings reads a CSV file with a row for each name, and says which image each got, or "-" if it was skipped.
func landings(t *testing.T, root, folder, column string, images, written []string) string {
	text := column + ",x,y\n" + strings.Join(written, ",5,5\n") + ",5,5"
	s, err := ReadSource(Source{Path: filepath.Join(folderOf(t, map[string]string{"f": text}), "f"), Folder: folder}, root, images, Options{})
	if err != nil && strings.Contains(err.Error(), "none of its entries matches") {
		return "refused"
	} else if err != nil {
		return err.Error()
	}
	got := make([]string, len(written))
	for name, img := range s.ByImage {
		for _, object := range img.Objects {
			got[object.Line-2] += name
		}
	}
	for _, entry := range s.Skipped {
		got[entry.Line-2] += "-"
	}
	return strings.Join(got, " ")
}

func TestNamesAsExportsWriteThem(t *testing.T) {
	images := []string{"b.jpg", "sub/my é.v2.jpg"}
	for _, written := range []string{
		"my é.v2.jpg", "my é.v2", "sub/my é.v2.png", "/home/kim/set/sub/MY É.v2.JPG", `D:\work\photos\my é.v2.jpg`,
		"https://example.com/x/my%20%C3%A9.v2.jpg?size=a/b.jpg#top", "s3://bucket/my é.v2.jpg", "file:///C:/x/my%20%C3%A9.v2.jpg",
		"/data/upload/1/0a1b2c3d-my é.v2.jpg", "/data/local-files/?d=set%5Csub%2Fmy%20%C3%A9.v2.jpg",
	} {
		if got := landings(t, "images", "", "image", images, []string{written}); got != images[1] {
			t.Errorf("%s gave %s", written, got)
		}
	}
}

func TestALooseNameNeverTakesAnotherFilesImage(t *testing.T) {
	for _, c := range []struct{ root, folder, column, images, written, want string }{
		{"set", "", "image", "train/a.jpg val/a.jpg", "/x/val/a.jpg /x/train/a a.jpg", "val/a.jpg train/a.jpg -"},
		{"set", "", "image", "train/a.jpg", "val/a.jpg", "refused"},
		{"train", "", "image", "a.jpg", "/x/valid/images/a.jpg", "refused"},
		{"set", "", "image", "cats/a.jpg dogs/b.jpg", "dogs/a.jpg", "refused"},
		{"cam1", "", "image", "a.jpg b.jpg", "cam2/a.jpg cam2/b.jpg cam1/a.jpg", "- - a.jpg"},
		{"cam1", "", "image", "a.jpg b.jpg", "/x/cam1/a.jpg /x/cam2/b.jpg", "a.jpg -"},
		{"set", "", "image", "a.jpg b.jpg", "cam1/a.jpg cam2/a.jpg cam2/b.jpg", "refused"},
		{"set", "", "image", "a.jpg b.jpg", "up/7/a.jpg up/8/b.jpg up/7/a.jpg", "a.jpg b.jpg a.jpg"},
		{"set", "", "image", "a.jpg b.jpg", "up/00000000-a.jpg up/11111111-a.jpg up/22222222-b.jpg", "- - b.jpg"},
		{"set", "", "image", "a.jpg b.jpg", "20240131-a.jpg b.jpg", "- b.jpg"},
		{"set", "", "image", "0007.jpg img_8.jpg", "7 8 9", "0007.jpg img_8.jpg -"},
		{"set", "", "image", "a.jpg", "a.png a.jpg", "- a.jpg"},
		{"set", "", "image", "a.jpg b.jpg", "a b.jpg a.txt", "a.jpg b.jpg -"},
		{"set", "val", "image", "a.jpg train/b.jpg val/a.jpg val/x/c.jpg", "a.jpg b.jpg c", "val/a.jpg - val/x/c.jpg"},
		{"set", "val", "image_id", "train/7.jpg val/n_08.jpg", "7 8", "- val/n_08.jpg"},
		{"set", "", "image_id", "042.jpg x_42.jpg COCO_val2014_000007.jpg ab1c9.jpg x_5.jpg y_5.jpg", "42 7 9 5", "042.jpg COCO_val2014_000007.jpg - -"},
	} {
		if got := landings(t, "/"+c.root, c.folder, c.column, strings.Fields(c.images), strings.Fields(c.written)); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestARowAddedByHandDoesNotRuleOutTheOthers(t *testing.T) {
	const many = 1000
	images := strings.Fields(repeated(many, "set/n%d.jpg", " "))
	exported := strings.Fields(repeated(many, "/other/n%d.jpg", " "))
	want := "- " + strings.Join(images[1:], " ") + " " + images[0]
	if got := landings(t, "/images", "", "image", slices.Clone(images), append(slices.Clone(exported), images[0])); got != want {
		t.Errorf("%.200s", got)
	}
	// Nothing shows which of two whole folders the images are from.
	second := strings.Fields(repeated(many, "/second/n%d.jpg", " "))
	if got := landings(t, "/images", "", "image", images, slices.Concat(exported, second[1:])); got != "refused" {
		t.Errorf("%.200s", got)
	}
}

func TestALabelFolderShowsItsSplit(t *testing.T) {
	const line = "0 .5 .5 .1 .1"
	root := folderOf(t, map[string]string{"labels/val/a.txt": line, "val/labels/a.txt": line})
	for labels, images := range map[string][]string{
		"labels/val": {"images/train/a.jpg", "images/val/a.jpg"}, "val/labels": {"train/images/a.jpg", "val/images/a.jpg"},
	} {
		s, err := Read(filepath.Join(root, labels), root, images, Options{})
		if err != nil || !slices.Equal(slices.Collect(maps.Keys(s.ByImage)), images[1:]) {
			t.Errorf("%s gave %+v, %v", labels, s, err)
		}
		if _, err := Read(filepath.Join(root, labels), root, images[:1], Options{}); err == nil {
			t.Errorf("%s was matched to %s", labels, images[0])
		}
	}
}

// Comparing each name with all images of its base name would take many minutes.
func TestManyImagesMayShareABaseName(t *testing.T) {
	const many = 60_000
	images := strings.Fields(repeated(many, "clip%d/frame.jpg", " "))
	want := strings.Join(images, " ")
	if landings(t, "set", "", "image", images, strings.Fields(repeated(many, "/other/clip%d/frame", " "))) != want {
		t.Error("some name got another's image")
	}
}

func FuzzNames(f *testing.F) {
	f.Add("http://h/x/%C3%A9.jpg?d=1", `C:\b\é`, "")
	f.Add("42", "x/0a1b2c3d-same.png", "a")
	f.Fuzz(func(t *testing.T, first, second, folder string) {
		n := newNames("images", testImages, &meter{})
		n.folder = folder
		for pass := 0; pass == 0 || pass == 1 && n.startAgain(); pass++ {
			for i, find := range []func(string) (string, error){n.find, n.findStem, n.findID} {
				for _, written := range []string{first, second} {
					if name, err := find(written); (err == nil) != slices.Contains(testImages, name) {
						t.Fatalf("way %d gave %q, %v", i, name, err)
					}
				}
			}
		}
		for name := range n.loose {
			if !strings.HasPrefix(name, n.inside("")) {
				t.Fatal(name, "is outside the folder")
			}
		}
	})
}
