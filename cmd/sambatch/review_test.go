package main

import (
	"encoding/json"
	"image"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// The scene has a rectangle, a triangle and two ellipses. The click for the large ellipse only grazes it. Its class and
// the image's name would be markup, if they were not kept as text.
const (
	sceneName     = "a&b #1 100%.png"
	reviewPrompts = `{"image": "a&b #1 100%.png", "prompts": [{"box": [115, 41, 255, 133], "class": "brick"},` +
		`{"points": [[330, 173]], "labels": [1], "class": "<b>egg"}, {"box": [5, 212, 112, 334], "class": "sail"}]}` + "\n"
)

var largeEllipse = image.Rect(274, 176, 384, 336)

func newSceneWorkspace(t *testing.T) *workspace {
	w := newWorkspace(t)
	w.write("ph/"+sceneName, string(parity.Read(t, "examples/tiny/scenes/scene0000.png")))
	w.write("p.jsonl", reviewPrompts)
	return w
}

// cocoBounds returns the bounds of each annotation in coco.json.
func (w *workspace) cocoBounds() (bounds []image.Rectangle) {
	var file struct {
		Annotations []struct{ Bbox [4]float64 }
	}
	w.must(json.Unmarshal([]byte(w.read("out/coco.json")), &file))
	for _, a := range file.Annotations {
		bounds = append(bounds, image.Rect(int(a.Bbox[0]), int(a.Bbox[1]), int(a.Bbox[0]+a.Bbox[2]), int(a.Bbox[1]+a.Bbox[3])))
	}
	return bounds
}

// yoloBounds returns the bounds of each polygon in the scene's label file.
func (w *workspace) yoloBounds() (bounds []image.Rectangle) {
	size := parity.Image(w.T, "examples/tiny/scenes/scene0000.png").Bounds().Size()
	for line := range strings.Lines(w.read("out/yolo/labels/" + strings.TrimSuffix(sceneName, "png") + "txt")) {
		var all image.Rectangle
		for numbers := strings.Fields(line)[1:]; len(numbers) >= 2; numbers = numbers[2:] {
			x, xErr := strconv.ParseFloat(numbers[0], 64)
			y, yErr := strconv.ParseFloat(numbers[1], 64)
			w.must(xErr, yErr)
			corner := image.Pt(int(x*float64(size.X)), int(y*float64(size.Y)))
			all = all.Union(image.Rectangle{Min: corner, Max: corner.Add(image.Pt(1, 1))})
		}
		bounds = append(bounds, all)
	}
	return bounds
}

func isNear(got, want image.Rectangle) bool {
	const slack = 16
	return got.In(want.Inset(-slack)) && want.Inset(slack).In(got)
}

func TestTheWorstMaskIsCorrectedInABrowserAndReachesTheOutputs(t *testing.T) {
	b, w := openBrowser(t), newSceneWorkspace(t)
	const save = "--save=embeddings,masks,coco,yolo"
	w.write("ph/broken.png", "no image")
	w.write("p.jsonl", reviewPrompts+`{"image": "broken.png", "prompts": [{"box": [1, 1, 9, 9], "class": "sail"}]}`)
	w.expect([3]int{1, 0, 1}, save)
	before, prompts := w.cocoBounds(), w.read("p.jsonl")
	if isNear(before[1], largeEllipse) {
		t.Fatal("the bad click has given a good mask")
	}

	address, stop := w.serve()
	b.open(address + "#problems")
	b.waitFor("#reasons li", "broken.png")
	b.do(chromedp.Click(chromedp.CSS("#masks-link")))
	b.waitForCount(".card", 3)
	b.waitFor(".card", "#2 <b>egg")
	b.waitFor(".card .reason", "unstable")
	b.press("j\r")
	b.waitFor("#image-name", sceneName)
	b.waitForCount("#candidates button", 3)
	b.press("f")
	b.clickImage(330, 230)
	b.clickImage(330, 300)
	b.waitUntil(`document.querySelectorAll("#marks .click").length === 3 && document.querySelector("#status").dataset.kind === "saved"`)
	b.waitFor("#update", "The outputs lack the corrections of 1 image")

	// Without its server, the page must not take a step for saved.
	stop()
	b.press("d")
	b.waitFor("#failure", "Not saved")

	address, stop = w.serve()
	b.open(address + "#masks?state=corrected")
	b.waitForCount(".card", 1)
	b.waitFor(".card", "#2 <b>egg")
	b.waitForCount(".card .click", 3)
	stop()

	w.run(save)
	for file, after := range map[string][]image.Rectangle{"coco.json": w.cocoBounds(), "the YOLO label": w.yoloBounds()} {
		if len(after) != 3 || !isNear(after[1], largeEllipse) || !isNear(after[0], before[0]) || !isNear(after[2], before[2]) {
			t.Errorf("%s has %v after the correction of %v", file, after, before)
		}
	}
	if w.read("p.jsonl") != prompts {
		t.Error("the prompts have changed")
	}
}

func TestEveryStepWorksInABrowserOnATiledFolder(t *testing.T) {
	parity.OnlyInCI(t)
	b, w := openBrowser(t), newSceneWorkspace(t)
	flags := []string{"--save=masks,coco", "--tile=256"}
	w.expect([3]int{1, 0, 0}, flags...)
	address, stop := w.serve()
	b.open(address + "#masks?class=brick")
	b.waitForCount(".card", 1)
	b.do(chromedp.Click(chromedp.CSS(".card")))
	b.waitFor("#status", "is encoded")
	saved := func(text string) {
		t.Helper()
		b.waitFor("#status", "Saved: "+text)
	}

	b.clickImage(120, 135, chromedp.ButtonRight)
	b.waitForCount("#marks .click.background", 1)
	b.press("z")
	b.waitForCount("#marks .click.background", 0)
	b.press("2")
	saved("#1 brick is corrected")
	b.waitFor("#candidates [aria-pressed=true]", "2")
	b.press("z")
	saved("#1 brick is as it was")
	b.press("a")
	b.waitFor("#object-facts", "Accepted")

	b.press("fs")
	b.waitFor("#objects-title", "3 objects")
	b.clickImage(62, 282)
	b.waitFor("#object-title", "#3 sail")
	b.press("d")
	saved("#3 sail is deleted")

	b.press("n")
	b.waitFor("#object-title", "New object")
	b.press("b")
	purple := image.Rect(76, 241, 178, 322)
	b.dragOnImage(76, 241, 178, 322)
	saved("#4 sail is added")
	b.press("c")
	b.press(kb.Home + kb.Escape)
	saved("#4 brick has its new class")
	stop()

	w.run(flags...)
	if after := w.cocoBounds(); len(after) != 3 || !isNear(after[2], purple) {
		t.Errorf("coco.json has %v", after)
	}
}
