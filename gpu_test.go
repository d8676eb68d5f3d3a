package sambatch

import (
	"errors"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/ptxsim/simdriver"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// Every test here runs on a simulated GPU.

func simulate(t *testing.T, capability int) *simdriver.Machine {
	return simdriver.Install(t, simdriver.GPU{Capability: capability, Bytes: 16 << 30})
}

func runAll(t *testing.T, model *Model, inputs []Input) (results []Result) {
	t.Helper()
	for result, err := range model.Run(t.Context(), slices.Values(inputs)) {
		if err != nil || result.Err != nil {
			t.Fatal(err, result.Err)
		}
		results = append(results, result)
	}
	return results
}

func TestGPUGivesMetasResultsFromFiles(t *testing.T) {
	for _, c := range []struct {
		capability      int
		precision       string
		distance, least float64
	}{{80, "fp16", 5e-3, 0.99}, {75, "fp16", 5e-3, 0.99}, {80, "bf16", 8 * 5e-3, 0.97}} { // bf16 has three bits fewer
		t.Run(c.precision, func(t *testing.T) {
			answers, cpu := parity.TinyAnswers(t), openTiny(t, Options{})
			if c.capability != 80 || c.precision != "fp16" {
				parity.OnlyInCI(t)
				answers = answers[2:]
			}
			var inputs []Input
			for _, a := range answers {
				inputs = append(inputs, Input{Path: a.Image, Prompts: storedPrompts(t, cpu, embed(t, cpu, a.Image), a)})
			}
			machine := simulate(t, c.capability)
			model := openTiny(t, Options{Device: "auto", Precision: c.precision, Batch: 2})
			machine.ResetTotals()
			var sum, count float64
			for i, result := range runAll(t, model, inputs) {
				if photo := filepath.Base(result.Name); slices.Contains(parity.Photos, photo) {
					parity.CheckEmbedding(t, result.Embedding.Values(), "tiny", photo, 1, c.distance)
				}
				for _, prompt := range answers[i].Prompts {
					for _, want := range prompt.Masks {
						got := result.Masks[0]
						if iou := parity.IoU(t, got.rle(), want.Counts); iou < 1 || got.Area() > 0 {
							sum, count = sum+iou, count+1
						}
						result.Masks = result.Masks[1:]
					}
				}
			}
			totals := machine.Totals()
			t.Logf("mean IoU %.4f over %g masks", sum/count, count)
			if !(sum/count >= c.least) || totals.Calls["cuGraphLaunch"] == 0 || totals.Calls["cuMemAlloc_v2"] != 0 || int64(totals.Allocated) != model.Plan().PlannedBytes {
				t.Errorf("calls %v, %d bytes allocated", totals.Calls, totals.Allocated)
			}
		})
	}
}

func TestAnOldLibraryAndAHostsSynchronisationCostOnlySpeed(t *testing.T) {
	machine := simulate(t, 80)
	machine.LtMilliseconds = 1
	machine.Before = func(symbol string) error {
		if symbol == "cublasLtMatmul" {
			return errors.New("CUBLAS_STATUS_ARCH_MISMATCH")
		}
		return nil
	}
	var log strings.Builder
	model := openTiny(t, Options{Device: "auto", Batch: 1, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if plan := model.Plan(); plan.Device.ID != "cuda:0" || strings.Count(log.String(), "ARCH_MISMATCH") != 1 {
		t.Fatalf("%+v: %s", plan, log.String())
	}
	machine.Before = func(string) error {
		machine.SynchroniseDevice()
		return nil
	}
	embedding := embed(t, model, "testdata/portrait.png")
	parity.CheckEmbedding(t, embedding.Values(), "tiny", "portrait.png", 1, 5e-3)
	// The first run launches kernel by kernel, and the second tries to record a graph.
	first, err := model.Segment(t.Context(), embedding, box)
	second, secondErr := model.Segment(t.Context(), embedding, box)
	if err != nil || secondErr != nil || first[0].Area() == 0 || first[0].COCO() != second[0].COCO() {
		t.Errorf("the masks differ: %v, %v", err, secondErr)
	}
	if strings.Count(log.String(), "CAPTURE_INVALIDATED") != 1 {
		t.Errorf("the log has %s", log.String())
	}
}

func TestGPUInFloat32AndUnfused(t *testing.T) {
	simulate(t, 86)
	for _, c := range []struct {
		precision, attention string
		limit                float64
	}{{"fp32", "fused", 1e-4}, {"fp16", "unfused", 5e-3}} {
		t.Run(c.precision, func(t *testing.T) {
			if c.precision == "fp32" {
				parity.OnlyInCI(t)
			}
			model := openTiny(t, Options{Device: "cuda:0", Precision: c.precision, Attention: c.attention})
			parity.CheckEmbedding(t, embed(t, model, "testdata/portrait.png").Values(), "tiny", "portrait.png", 1, c.limit)
		})
	}
}

func TestOnlyWhatIsKeptLeavesTheGPU(t *testing.T) {
	parity.OnlyInCI(t)
	machine, answers := simulate(t, 90), parity.TinyAnswers(t)[0]
	model := openTiny(t, Options{Device: "cuda", Batch: 1, DiscardEmbeddings: true})
	// Runs that stop early must give their slots back, or the embedding below would be copied to the host.
	for range 3 {
		for _, err := range model.Run(t.Context(), slices.Values(slices.Repeat([]Input{{Path: scene, Prompts: []Prompt{box}}}, 5))) {
			if err != nil {
				t.Error(err)
			}
			break
		}
	}
	if e := model.loaded.Engine(); e.Slots == 0 || e.FreeSlots() != e.Slots {
		t.Errorf("%d of %d slots are free", e.FreeSlots(), e.Slots)
	}
	machine.ResetTotals()
	strict := DefaultAutoOptions()
	strict.PointsPerSide, strict.PredIoUThresh, strict.StabilityScoreThresh, strict.StabilityScoreOffset = 2, 0, 1, 100
	result := runAll(t, model, []Input{{Path: answers.Image, Auto: strict}})[0]
	// No mask is kept, so only 4 prompts' scores and 12 masks' statistics come back.
	if downloaded := machine.Totals().Downloaded; result.Embedding != nil || len(result.Masks) > 0 || downloaded != 4*16+12*48 {
		t.Errorf("%d bytes came back", downloaded)
	}
}

func TestGPUFindsMetasAutomaticMasks(t *testing.T) {
	parity.OnlyInCI(t)
	simulate(t, 89)
	answers := parity.TinyAnswers(t)[0]
	result := runAll(t, openTiny(t, Options{Device: "cuda"}), []Input{{Path: answers.Image, Auto: tinyAuto(8)}})[0]
	var sum float64
	for _, want := range answers.Automatic {
		var best float64
		for _, m := range result.Masks {
			best = max(best, parity.IoU(t, m.rle(), want.Segmentation.Counts))
		}
		if sum += best; !(best >= 0.99) {
			t.Errorf("none of the %d masks is Meta's for %v", len(result.Masks), want.Points)
		}
	}
	// A mask that Meta lacks counts as 0.
	mean := sum / float64(max(len(result.Masks), len(answers.Automatic)))
	t.Logf("mean IoU %.4f over %d masks, where Meta has %d", mean, len(result.Masks), len(answers.Automatic))
	if !(mean >= 0.99) {
		t.Error("that is under 0.99")
	}
}

func TestOverflowIsOneImagesErrorAndSuggestsBFloat16(t *testing.T) {
	simulate(t, 80)
	model := openTiny(t, Options{Device: "cuda"})
	embedding, prompt := embed(t, model, scene), Prompt{Points: []Point{{X: 9, Y: 9}}}
	usual := embedding.Values()[0]
	embedding.Values()[0] = math.MaxInt32
	if _, err := model.Segment(t.Context(), embedding, prompt); !errors.Is(err, backend.ErrNotFinite) || !strings.Contains(err.Error(), "bf16") {
		t.Fatalf("got %v", err)
	}
	embedding.Values()[0] = usual
	if _, err := model.Segment(t.Context(), embedding, prompt); err != nil {
		t.Fatal(err)
	}
}

func TestAutoFallsBackAndCUDARefuses(t *testing.T) {
	for cause, prepare := range map[string]func(*testing.T){
		"finds no GPU":       func(t *testing.T) { simdriver.Install(t) },
		"capability 6.1":     func(t *testing.T) { simulate(t, 61) },
		"install driver 550": func(t *testing.T) { simulate(t, 80).Version = 12020 },
		"self-check": func(t *testing.T) {
			simulate(t, 80).EditPTX = func(ptx string) string { return strings.ReplaceAll(ptx, "div.rn.f32", "mul.rn.f32") }
		},
	} {
		t.Run(cause, func(t *testing.T) {
			prepare(t)
			if plan := openTiny(t, Options{Device: "auto"}).Plan(); plan.Device.ID != "cpu" || plan.Precision != "fp32" || !strings.Contains(plan.WhyNoGPU, cause) {
				t.Errorf("%+v", plan)
			}
			for _, opts := range []Options{{Device: "cuda"}, {Precision: "fp16"}} {
				if _, err := Open(t.Context(), parity.TinyModel(), &opts); !errors.Is(err, ErrNoGPU) || !strings.Contains(err.Error(), cause) {
					t.Errorf("%+v: got %v", opts, err)
				}
			}
		})
	}
}

func TestDevicesAndChoosingOne(t *testing.T) {
	simdriver.Install(t, simdriver.GPU{Capability: 61}, simdriver.GPU{Capability: 75, Bytes: 1 << 30})
	if devices, err := Devices(); err != nil || len(devices) != 2 || devices[1].ID != "cuda:1" || devices[1].FreeBytes != 1<<30 {
		t.Errorf("got %v, %v", devices, err)
	}
	for cause, opts := range map[string]Options{"no cuda:2": {Device: "cuda:2"}, "no bf16": {Device: "cuda:1", Precision: "bf16"}} {
		if _, err := Open(t.Context(), parity.TinyModel(), &opts); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
}
