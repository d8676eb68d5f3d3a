package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

func photoOf(t *testing.T, width, height int) []byte {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, imaging.Resize(parity.Image(t, "examples/tiny/scenes/scene0000.png"), width, height, imaging.NearestNeighbor), nil); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func measuredRun(t *testing.T, model, images string, args ...string) (summary runSummary) {
	var stderr strings.Builder
	command := process(t, append([]string{"run", "--device", "cpu", "--json", "--model", model, "--images", images, "--out", t.TempDir()}, args...)...)
	command.Stderr = &stderr
	if stdout, _ := command.Output(); json.Unmarshal(stdout, &summary) != nil {
		t.Fatal(stderr.String())
	}
	t.Logf("%v: planned %d MiB, peak %d MiB", args, summary.PlannedBytes>>20, summary.PeakBytes>>20)
	if summary.PeakBytes > summary.PlannedBytes {
		t.Error("the peak is over the plan")
	}
	return summary
}

func TestViTBsPlanIsWithinATenthOfItsPeak(t *testing.T) {
	parity.OnlyInCI(t)
	images := folderOf(t, map[string][]byte{"a.jpg": photoOf(t, 1800, 1200)})
	for _, args := range [][]string{{"--batch=1"}, {"--batch=2", "--threads=64", "--attention=unfused"}} {
		if s := measuredRun(t, "seeded:vit_b", images, append(args, "--points-per-side=3")...); s.PlannedBytes > s.PeakBytes*11/10 {
			t.Error("the plan is too high")
		}
	}
}

func TestMemoryStaysFlatOverTwoThousandImages(t *testing.T) {
	parity.OnlyInCI(t)
	var photos [][]byte
	for _, size := range []image.Point{{640, 480}, {33, 900}, {300, 300}, {800, 450}, {120, 90}, {500, 700}, {256, 171}} {
		photos = append(photos, photoOf(t, size.X, size.Y))
	}
	peak := func(count int) int64 {
		files := map[string][]byte{}
		for i := range count {
			files[fmt.Sprintf("%d/%d.jpg", i%10, i)] = photos[i%len(photos)]
		}
		return measuredRun(t, parity.TinyModel(), folderOf(t, files), automatic("1", "--save=masks,preview")...).PeakBytes
	}
	if few, many := peak(200), peak(2000); many > few*11/10 {
		t.Error("memory creeps up")
	}
}

func TestLargeImagesUnderACap(t *testing.T) {
	parity.OnlyInCI(t)
	medium := photoOf(t, 6000, 4000)
	images := folderOf(t, map[string][]byte{"48.jpg": photoOf(t, 8000, 6000), "a.jpg": medium, "b.jpg": medium, "c.jpg": medium})
	if s := measuredRun(t, parity.TinyModel(), images, automatic("8", "--max-memory=2GiB")...); s.Done != 4 || s.Masks < 8 || s.PlannedBytes > 2<<30 {
		t.Errorf("%+v", s)
	}
}

// keepingEveryMask gives three masks for each click. A very wide image is stretched to a square, and its masks are
// large, since they have two counts or more for each column.
func keepingEveryMask(pointsPerSide string, more ...string) []string {
	return append([]string{
		"--points-per-side", pointsPerSide, "--pred-iou-thresh=0", "--stability-score-thresh=0", "--box-nms-thresh=1",
		"--threads=2", "--save=masks", "--preprocess=medsam",
	}, more...)
}

func TestManyMasksStayUnderTheCap(t *testing.T) {
	parity.OnlyInCI(t)
	const limit = 130 << 20
	wide := photoOf(t, 20_000, 24)
	for _, c := range []struct {
		pointsPerSide string
		done, failed  int
	}{{"4", 4, 0}, {"10", 0, 4}} {
		images := folderOf(t, map[string][]byte{"a.jpg": wide, "b.jpg": wide, "c.jpg": wide, "d.jpg": wide})
		args := tinyArguments(t.TempDir(), images, keepingEveryMask(c.pointsPerSide, "--json", fmt.Sprint("--max-memory=", limit))...)
		var s runSummary
		stdout, _ := process(t, args...).Output() // the summary counts the failures
		if json.Unmarshal(stdout, &s) != nil || s.Done != c.done || s.Failed != c.failed || s.PeakBytes > limit {
			t.Errorf("%s points a side: %s", c.pointsPerSide, stdout)
		}
		t.Logf("%d masks: planned %d MiB, peak %d MiB", s.Masks, s.PlannedBytes>>20, s.PeakBytes>>20)
	}
}

func TestManyMasksDoNotThrashTheCollector(t *testing.T) {
	images := folderOf(t, map[string][]byte{"a.jpg": photoOf(t, 20_000, 24)})
	command := process(t, tinyArguments(t.TempDir(), images, keepingEveryMask("10")...)...)
	command.Env = append(command.Env, "GODEBUG=gctrace=1")
	output, err := command.CombinedOutput()
	collections := strings.Count(string(output), " MB goal")
	t.Logf("%d collections", collections) // a limit that stays below the masks' memory gives about 500
	if err != nil || collections == 0 || collections > 250 || !strings.Contains(string(output), "300 masks") {
		t.Errorf("%d collections for 300 masks: %v", collections, err)
	}
}

func TestALargePNGInAnArchiveStaysWithinThePlan(t *testing.T) {
	if s := measuredRun(t, parity.TinyModel(), tarOf(t, "a.png", blankPNG(t, 6000), true), "--save=embeddings"); s.Done != 1 {
		t.Errorf("%+v", s)
	}
}

func TestCutoutsOfLargeImagesStayWithinThePlan(t *testing.T) {
	parity.OnlyInCI(t)
	large := photoOf(t, 6000, 4000)
	images := folderOf(t, map[string][]byte{"a.jpg": large, "b.jpg": large, "c.jpg": large, "d.jpg": large})
	boxes := fileOf(t, `{"image": "*", "prompts": [{"box": [0, 0, 6000, 4000]}, {"box": [900, 900, 3000, 3000]}]}`)
	for _, threads := range []string{"--threads=1", "--threads=16"} {
		if s := measuredRun(t, parity.TinyModel(), images, "--prompts", boxes, "--save=cutouts,binary,table", threads); s.Done != 4 {
			t.Errorf("%+v", s)
		}
	}
}
