package main

import (
	"image"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

func masksOfCase(t *testing.T, args ...string) []mask.RLE {
	out := t.TempDir()
	mustSucceed(t, runTinyInto(t, out, parity.Path("testdata/cases/masks/images"), append(args, "--save=masks")...))
	return storedMasks(t, filesIn(t, out)["masks/a.png.json"])
}

func TestClipToBoxKeepsAMaskInsideItsBox(t *testing.T) {
	prompts, box := "--prompts="+parity.Path("testdata/cases/masks/p.jsonl"), image.Rect(40, 50, 110, 150)
	plain, clipped := masksOfCase(t, prompts)[0], masksOfCase(t, prompts, "--clip-to-box")[0]
	if plain.Bounds().In(box) || !clipped.Bounds().In(box) || clipped.Area() != plain.Clipped(box).Area() {
		t.Errorf("%d pixels in %v became %d in %v", plain.Area(), plain.Bounds(), clipped.Area(), clipped.Bounds())
	}
}

func TestNoOverlapGivesEachPixelOneMask(t *testing.T) {
	areas := func(masks []mask.RLE) (sum, union int64) {
		for _, m := range masks {
			sum += m.Area()
		}
		return sum, mask.Union(image.Pt(masks[0].Width, masks[0].Height), masks).Area()
	}
	sum, union := areas(masksOfCase(t, automatic("4")...))
	disjointSum, disjointUnion := areas(masksOfCase(t, automatic("4", "--no-overlap")...))
	if sum == union || disjointSum != union || disjointUnion != union {
		t.Errorf("masks of %d pixels that cover %d became %d that cover %d", sum, union, disjointSum, disjointUnion)
	}
}

func TestAnotherCleanupIsRefusedAndAnotherSimplifyNeedsNoModel(t *testing.T) {
	w := newWorkspace(t, "a.png")
	const save = "--save=masks,yolo"
	w.expect([3]int{1, 0, 0}, save, "--grow=2")
	w.expectRefusal("--grow was 2 and is unset", save)
	before := w.read("out/yolo/labels/a.txt")
	_, encodes, decodes := w.stages(save, "--grow=2", "--simplify=3")
	if after := w.read("out/yolo/labels/a.txt"); encodes || decodes || len(after) > len(before)/2 {
		t.Errorf("encoder %v, decoder %v: %q became %q", encodes, decodes, before, after)
	}
	w.expect([3]int{0, 1, 0}, save, "--grow=2", "--simplify=3")
	w.expectSame(w.results("out"), w.fresh(save, "--grow=2", "--simplify=3"))
}

func TestCleanupFlagsThatCannotWorkAreRefused(t *testing.T) {
	for flag, says := range map[string]string{
		"--clip-to-box": "no box", "--simplify=1": "polygons", "--grow=5000": "1000",
		"--max-mask-area=150%": "share", "--max-mask-area=1.5": "share", "--max-mask-area=NaN": "share",
	} {
		if o := runTiny(t, t.TempDir(), flag); o.status != exitUsage || !strings.Contains(o.stderr, says) {
			t.Errorf("%s: %+v", flag, o)
		}
	}
}
