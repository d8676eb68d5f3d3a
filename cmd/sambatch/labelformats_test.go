package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// masksIn returns the run lengths of every annotation in a COCO data set.
func masksIn(t *testing.T, text string) string {
	var file struct {
		Annotations []struct{ Segmentation struct{ Counts string } }
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil || len(file.Annotations) == 0 {
		t.Fatalf("no annotation in %.200q: %v", text, err)
	}
	return fmt.Sprint(file.Annotations)
}

func TestLabelFormatsGiveTheMasksOfPlainBoxes(t *testing.T) {
	const tile, disc = `{"box": [40, 50, 140, 150]}`, `{"box": [190, 120, 290, 200]}`
	for _, c := range []struct{ name, arguments, boxes, cocoHas string }{
		{"voc-xml", "--prompts boxes", tile, `"name":"tile"`},
		{"labelme-json", "--prompts images", tile, `"name":"tile"`},
		{"coco-panoptic", "--prompts p.json", tile, `"segment_id":7`},
		{"coco-cvat-mask-iscrowd", "--prompts p.json --crowds prompt", tile, `"iscrowd":0`},
		{"coco-cvat-rotation", "--prompts p.json", `{"box": [140, 30, 180, 210]}`, `"attributes":{"occluded":false}`},
		{"yolo-pose-xy", "--prompts labels", disc, `"name":"disc"`},
		{"yolo-pose-xyv", "--prompts labels", disc, `"name":"disc"`},
		{"yolo-track-id", "--prompts labels", tile + "," + disc, `"track_id":2`},
		{"yolo-classes-gbk", "--prompts labels --encoding gbk", tile, `{"id":2,"name":"方块"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorkspace(t)
			w.write("plain.jsonl", `{"image": "a.png", "prompts": [`+c.boxes+"]}")
			t.Chdir(parity.Path("testdata/cases/" + c.name))
			plain := runTiny(t, "images", "--prompts", w.path("plain.jsonl"), "--save", "coco")
			o := runTiny(t, "images", strings.Fields(c.arguments+" --save coco")...)
			if o.status != exitDone || !strings.Contains(o.files["coco.json"], c.cocoHas) {
				t.Fatalf("status %d: %s\n%s", o.status, o.stderr, o.files["coco.json"])
			}
			if got, want := masksIn(t, o.files["coco.json"]), masksIn(t, plain.files["coco.json"]); got != want {
				t.Errorf("the masks are %s, and not %s", got, want)
			}
		})
	}
}

func TestWhatMayBeMisreadIsSaid(t *testing.T) {
	for _, c := range []struct{ name, prompts, says string }{
		{"coco-cvat-mask-iscrowd", "p.json", "1 crowd entry; --crowds prompt"},
		{"coco-cvat-rotation", "p.json", "rotated boxes"},
		{"yolo-classes-gbk", "labels", "name the file's encoding with --encoding"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(parity.Path("testdata/cases/" + c.name))
			if o := runTiny(t, "images", "--prompts", c.prompts); o.status != exitDone || !strings.Contains(o.stderr, c.says) {
				t.Errorf("status %d: %s", o.status, o.stderr)
			}
		})
	}
}
