package folder

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzLedger(f *testing.F) {
	for _, name := range []string{"nerfstudio/images", "nerfstudio/..", "nerfstudio/.", "../x", "masks/a.json", `nerfstudio/..\\..\\x`} {
		f.Add([]byte(`{"combined": {"` + name + `": {"kind": "nerfstudio", "files": [{"link": true}]}, "coco.json": null}}`))
	}
	for _, name := range []string{"coco/images/train", "coco/images/..", "masks/a.json"} {
		f.Add([]byte(`{"combined": {"` + name + `": {"kind": "coco", "files": [{"link": true}]}}}`))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		l, _ := parseLedger(data)
		for name := range l.Combined {
			isOurs := name == "coco.json" || name == "index.html" || name == "yolo/data.yaml" || strings.HasPrefix(name, "nerfstudio/")
			isOurs = isOurs || strings.HasPrefix(name, "coco/") || filepath.Dir(name) == "yolo" && filepath.Ext(name) == ".txt"
			if !isOurs || !filepath.IsLocal(name) || filepath.Clean(name) != filepath.FromSlash(name) {
				t.Fatalf("%q could be removed", name)
			}
		}
	})
}
