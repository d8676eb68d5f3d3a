package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/backend/devices"
	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/price"
	"github.com/sambatch/sambatch/internal/report"
	"github.com/sambatch/sambatch/internal/testkit/parity"
	"github.com/sambatch/sambatch/internal/wholefile"
)

var scenePrompts = parity.Path("examples/tiny/prompts.jsonl")

// withoutReports hides the user's own benchmark reports.
func withoutReports(t *testing.T) {
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
}

func priced(t *testing.T, args ...string) (r planReport) {
	t.Helper()
	o := sambatchWith(t, append([]string{"plan", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || r.Price == nil {
		t.Fatalf("%v: %v: %s", args, err, o.stderr)
	}
	return r
}

func isWithin(factor, got, want float64) bool { return got >= want/factor && got <= want*factor }

// onDisk adds up a folder's files by the kinds that a price has.
func onDisk(t *testing.T, out string) map[string]price.Share {
	shares := map[string]price.Share{}
	err := fs.WalkDir(os.DirFS(out), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		kind := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '.' })[0]
		switch {
		case name == "index.html" || strings.HasPrefix(name, ".sambatch/preview/"):
			kind = "preview"
		case strings.HasPrefix(name, "yolo/images/"):
			kind = "yolo-images"
		}
		info, err := entry.Info()
		if err == nil {
			shares[kind] = price.Share{Bytes: shares[kind].Bytes + float64(info.Size()), Files: shares[kind].Files + 1}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return shares
}

// A cut-out's size depends on how well its pixels compress, and the scenes are far noisier than photos.
func TestCutoutsDiskBytesAreNearARealRunsOnPhotos(t *testing.T) {
	for _, prompts := range []string{
		`{"image": "*", "prompts": [{"box": [100, 50, 400, 350]}]}`, `{"image": "*", "prompts": [{"box": [0.3, 0.3, 0.6, 0.6]}]}`,
	} {
		out := t.TempDir()
		line := tinyArguments(out, parity.Path("examples/photos"), "--save=cutouts", "--prompts", fileOf(t, prompts))
		planned := priced(t, line[1:]...).Disk[0]
		mustSucceed(t, sambatchWith(t, line...))
		written := onDisk(t, out)["cutouts"]
		t.Logf("planned %.0f bytes, and wrote %.0f", planned.Bytes, written.Bytes)
		if !isWithin(2, planned.Bytes, written.Bytes) || planned.Files != written.Files {
			t.Errorf("%s: planned %+v, and wrote %+v", prompts, planned, written)
		}
	}
}

// The estimates come from photos. The tiny model's masks of its own scenes are other data, so they only come near.
func TestDiskBytesAreNearARealRuns(t *testing.T) {
	for _, args := range [][]string{
		{"--save", strings.Replace(strings.Join(job.Kinds, ","), "cutouts,", "", 1)}, // those have a test on photos
		{"--save=embeddings,coco", "--embedding-type=fp16", "--coco-segmentation=polygon"},
		{"--save=coco", "--coco-segmentation=counts"},
		{"--save=masks,amg", "--multimask"},
	} {
		out := t.TempDir()
		line := tinyArguments(out, scenes, append(args, "--prompts", scenePrompts)...)
		planned := priced(t, line[1:]...)
		if o := sambatchWith(t, line...); o.status != exitDone {
			t.Fatal(o.stderr)
		}
		written, total := onDisk(t, out), 0.0
		for _, share := range planned.Disk {
			actual, factor := written[share.Kind], 2.0
			if share.Exact {
				factor = 1
			} else if share.Kind == "preview" {
				factor = 3 // the scenes' flat colours make smaller thumbnails than photos do
			}
			t.Logf("%s: planned %.0f bytes, and wrote %.0f", share.Kind, share.Bytes, actual.Bytes)
			// Without a transforms.json, nerfstudio has no combined file.
			sameFiles := share.Files == actual.Files || share.Kind == "nerfstudio" && share.Files == actual.Files+1
			if !isWithin(factor, share.Bytes, actual.Bytes) || !sameFiles || share.Exact != (share.Kind == "embeddings") {
				t.Errorf("%v: planned %+v, and wrote %+v", args, share, actual)
			}
		}
		for _, share := range written {
			total += share.Bytes
		}
		if !isWithin(1.5, planned.DiskBytes, total) {
			t.Errorf("%v: planned %.0f bytes, and wrote %.0f", args, planned.DiskBytes, total)
		}
	}
}

func TestSAM2sFinerMapsAreCounted(t *testing.T) {
	var exact float64
	for _, share := range priced(t, "--gpu=l4", "--model=sam2.1_t", "--count=7", "--save=embeddings").Disk {
		if share.Exact {
			exact += share.Bytes
		}
	}
	if want := 7.0 * (4*(256*64*64+64*128*128+32*256*256) + 3*128); exact != want {
		t.Errorf("%.0f bytes, and not %.0f", exact, want)
	}
}

func pricedTiny(t *testing.T, args ...string) planReport {
	t.Helper()
	return priced(t, append(args, "--device=cpu", "--model", parity.TinyModel())...)
}

func TestAJobsWorkFollowsRunsFlags(t *testing.T) {
	earlier := t.TempDir()
	runTinyInto(t, earlier, scenes, "--save=embeddings")
	one, four := pricedTiny(t, "--count=1", "--points-per-side=1"), pricedTiny(t, "--count=1", "--points-per-side=2")
	var listed float64
	for _, op := range one.Operations {
		listed += float64(op.FLOPs)
	}
	// The clicks on one picture share some of the first one's work.
	encoder, click := float64(one.FLOPsPerImage), (four.FLOPs-one.FLOPs)/3
	shared := one.FLOPs - encoder - click
	if one.FLOPs != listed || !(click > 0 && shared > 0) {
		t.Fatalf("%g FLOPs for one click and %g for four, and the operations have %g", one.FLOPs, four.FLOPs, listed)
	}
	for _, c := range []struct {
		args                              []string
		images, encoded, searched, clicks float64
	}{
		{[]string{"--count=10", "--save=embeddings", "--crop-n-layers=2"}, 10, 10, 0, 0},
		{[]string{"--count=10"}, 10, 10, 10, 10 * 1024},
		{[]string{"--count=10", "--shard=1/4"}, 3, 3, 3, 3 * 1024},
		{[]string{"--count=10", "--crop-n-layers=2", "--crop-n-points-downscale-factor=2"}, 10, 210, 210, 10 * (1024 + 4*256 + 16*64)},
		{[]string{"--count=10", "--embeddings", earlier}, 10, 0, 10, 10 * 1024},
		{[]string{"--count=10", "--roi", scenes, "--roi-points=5"}, 10, 10, 10, 50},
		{[]string{"--images", scenes, "--embeddings", earlier, "--crop-n-layers=1"}, 3, 12, 15, 15 * 1024},
	} {
		r, flops := pricedTiny(t, c.args...), c.encoded*encoder+c.searched*shared+c.clicks*click
		if r.Images != c.images || r.Prompts != c.clicks || r.FLOPs != flops {
			t.Errorf("%v: %.0f images, %.0f clicks, and %g FLOPs for %g", c.args, r.Images, r.Prompts, r.FLOPs, flops)
		}
	}
}

func TestPromptsArePricedFromTheirFile(t *testing.T) {
	prompted := func(args ...string) planReport {
		return pricedTiny(t, append(args, "--images", scenes, "--prompts", scenePrompts)...)
	}
	all, masks, sampled := prompted(), prompted("--save=masks"), prompted("--save=masks", "--count=300")
	// One of the three scenes has no prompt, so it is encoded only if its embedding is saved.
	if encoder := float64(all.FLOPsPerImage); all.Prompts != 3 || all.FLOPs != masks.FLOPs+encoder || !(masks.FLOPs > 2*encoder) {
		t.Errorf("%.0f prompts; %g FLOPs with embeddings, and %g without", all.Prompts, all.FLOPs, masks.FLOPs)
	}
	if sampled.Prompts != 300 || sampled.FLOPs != 100*masks.FLOPs || !isWithin(1.001, sampled.DiskBytes, 100*masks.DiskBytes) {
		t.Errorf("%+v from the sample %+v", sampled.Price, masks.Price)
	}
}

func TestShardsPricesAddUpToTheJobs(t *testing.T) {
	args := []string{"--gpu=t4", "--model", parity.TinyModel(), "--images", scenes}
	var images, flops float64
	for index := range 5 { // some of them are empty
		r := priced(t, append(args, fmt.Sprintf("--shard=%d/5", index))...)
		images, flops = images+r.Images, flops+r.FLOPs
	}
	if whole := priced(t, args...); images != 3 || flops != whole.FLOPs {
		t.Errorf("%.0f images and %g FLOPs, and the job has %g", images, flops, whole.FLOPs)
	}
}

func TestAHugeCountDoesNotOverflow(t *testing.T) {
	withoutReports(t)
	args := []string{"--gpu=t4", "--crop-n-layers=4", "--points-per-side=256", "--save=embeddings,amg"}
	few, many := priced(t, append(args, "--count=1000")...), priced(t, append(args, fmt.Sprint("--count=", int64(math.MaxInt64)))...)
	for name, ratio := range map[string]float64{
		"disk": many.DiskBytes / few.DiskBytes, "FLOPs": many.FLOPs / few.FLOPs, "hours": *many.Hours / *few.Hours,
	} {
		if !isWithin(1.001, ratio, math.MaxInt64/1000) {
			t.Errorf("%s grew %g times", name, ratio)
		}
	}
}

func TestHoursWithoutAReportAreLabelled(t *testing.T) {
	withoutReports(t)
	for precision, peak := range map[string]float64{"fp16": 65e12, "fp32": 8.1e12} {
		r := priced(t, "--gpu=t4", "--count=1000000", "--save=embeddings", "--precision", precision)
		if r.HoursBasis != price.LowerBound || !isWithin(1.0001, *r.Hours, 1e6*float64(r.FLOPsPerImage)/peak/3600) {
			t.Errorf("%s: %g hours, %s", precision, *r.Hours, r.HoursBasis)
		}
		if want := math.Ceil(r.LoaderCoreHours / *r.Hours); *r.LoaderCores != want || want < 1 {
			t.Errorf("%s: %g loader cores, and not %g", precision, *r.LoaderCores, want)
		}
	}
	// A bound cannot count on work that a run may skip: upscaling, and clicks outside the regions of interest.
	grid, inside := priced(t, "--gpu=t4", "--count=9"), priced(t, "--gpu=t4", "--count=9", "--roi", scenes)
	encoding := *priced(t, "--gpu=t4", "--count=9", "--save=embeddings").Hours
	if !(*inside.Hours == encoding && *grid.Hours > encoding && *grid.Hours < 0.99*grid.FLOPs/65e12/3600) {
		t.Errorf("%g hours to encode, %g with regions, %g without", encoding, *inside.Hours, *grid.Hours)
	}
	if r := priced(t, "--device=cpu", "--count=9"); r.Hours != nil || r.LoaderCores != nil || r.HoursBasis != price.Unknown {
		t.Errorf("%+v", r.Price)
	}
	for says, device := range map[string]string{"a lower bound": "--gpu=t4", "`sambatch bench --device cpu": "--device=cpu"} {
		if o := sambatchWith(t, "plan", "--count=9", device); !strings.Contains(o.stdout, says) {
			t.Errorf("%s: %+v", device, o)
		}
	}
}

func TestHoursComeFromAReportOfTheSameCase(t *testing.T) {
	withoutReports(t)
	for device, precision := range map[string]string{"Tesla T4": "fp16", devices.CPU().Info().Name: "fp32"} {
		r := report.Report{FormatVersion: report.FormatVersion, Device: device, Threads: 3}
		for batch, images := range map[int]float64{1: 5, 4: 10, 8: 0} {
			measured := &report.Measured{Encoder: report.Rate{Median: images}, Decoder: report.Rate{Median: 2048}}
			r.Cases = append(r.Cases, report.Case{
				Architecture: "vit_b", Precision: precision, Attention: "fused", Batch: batch, Measured: measured,
			})
		}
		if err := writeFile(filepath.Join(report.UserFolder(), report.FileName(device)+".json"), wholefile.JSON(r, "")); err != nil {
			t.Fatal(err)
		}
	}
	// An image's 1,024 clicks take half a second, so 36,000 images take 5 hours beside the encoder's.
	for args, hours := range map[string]float64{
		"--gpu=t4 --batch=1":                   7,
		"--gpu=t4 --batch=8":                   6,
		"--gpu=t4 --batch=4 --save=embeddings": 1,
		"--device=cpu --batch=1 --threads=3":   7,
	} {
		r := priced(t, append(strings.Fields(args), "--count=36000")...)
		if r.HoursBasis != price.FromReport || !isWithin(1.0001, *r.Hours, hours) {
			t.Errorf("%s: %s hours, %s", args, hoursOf(r.Price), r.HoursBasis)
		}
	}
	for _, args := range []string{"--gpu=l4", "--gpu=t4 --precision=fp32", "--gpu=t4 --model=vit_l", "--device=cpu --threads=4"} {
		if r := priced(t, append(strings.Fields(args), "--count=36000")...); r.HoursBasis == price.FromReport {
			t.Errorf("%s took another case's rates", args)
		}
	}
}

func TestAllGPUsAreOneTable(t *testing.T) {
	withoutReports(t)
	args := []string{"--model", parity.TinyModel(), "--precision=bf16", "--images", scenes, "--count=100000000"}
	var all gpuComparison
	o := sambatchWith(t, append([]string{"plan", "--gpu=all", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(o.stdout), &all); err != nil {
		t.Fatal(err, o.stderr)
	}
	if len(all.GPUs) != len(devices.CatalogNames())-1 || !strings.Contains(all.LeftOut["t4"], "no bf16") {
		t.Fatalf("%d GPUs, without %v", len(all.GPUs), all.LeftOut)
	}
	last := all.GPUs[len(all.GPUs)-1]
	alone := priced(t, append(args, "--gpu", last.GPU)...)
	if *last.Hours != *alone.Hours || last.PlannedBytes != alone.PlannedBytes || last.DiskBytes != alone.DiskBytes {
		t.Errorf("%s: %+v, and alone %+v", last.GPU, last.Price, alone.Price)
	}
	var printed strings.Builder
	if err := all.print(&printed); err != nil {
		t.Fatal(err)
	}
	text, lines := printed.String(), strings.Split(printed.String(), "\n")
	for _, row := range all.GPUs {
		if !(*row.Hours > 0) {
			t.Errorf("%s: %g hours", row.GPU, *row.Hours)
		}
		isItsRow := func(line string) bool {
			return strings.HasPrefix(line, row.GPU+" ") && strings.Contains(line, hoursOf(row.Price))
		}
		if !slices.ContainsFunc(lines, isItsRow) {
			t.Errorf("%s has no row in\n%s", row.GPU, text)
		}
	}
}

func TestAPlanWithoutAJobHasNoPrice(t *testing.T) {
	for _, args := range []string{"plan --gpu=t4 --json", "plan --gpu=t4", "plan --gpu=all"} {
		if o := sambatchWith(t, strings.Fields(args)...); o.status != exitDone || strings.Contains(o.stdout, "hours") {
			t.Errorf("%s: %.500v", args, o)
		}
	}
	for says, args := range map[string][]string{
		"from 1":         {"--count=0"},
		"needs --images": {"--count=5", "--prompts", scenePrompts},
		"name one --gpu": {"--gpu=all", "--memory-snapshot", filepath.Join(t.TempDir(), "m.html")},
		"no --device":    {"--gpu=all", "--device=cpu"},
	} {
		if o := sambatchWith(t, append([]string{"plan"}, args...)...); o.status != exitUsage || !strings.Contains(o.stderr, says) {
			t.Errorf("%v: %+v", args, o)
		}
	}
}
