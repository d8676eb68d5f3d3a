package sambatch

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/backend/cuda"
	"github.com/sambatch/sambatch/internal/cudrv"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/ptxsim/simdriver"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

var smallAndLarge = []simdriver.GPU{{Capability: 80, Bytes: 280 << 20}, {Capability: 80, Bytes: 16 << 30}}

// trustedGPUs skips the self-check, which is slow in simulation and has tests of its own.
func trustedGPUs(t *testing.T, gpus ...simdriver.GPU) *simdriver.Machine {
	machine := simdriver.Install(t, gpus...)
	found, _ := cuda.Find()
	gpu, err := cuda.Open(found[len(found)-1], graph.Float16)
	if err != nil {
		t.Fatal(err)
	}
	defer gpu.Close()
	gpu.RememberPass()
	return machine
}

func TestTwoGPUsShareARunAndLosingOneLosesNoImage(t *testing.T) {
	parity.OnlyInCI(t)
	machine := simdriver.Install(t, smallAndLarge...)
	var log strings.Builder
	model := openTiny(t, Options{Device: "cuda", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	plans := model.Plans()
	if len(plans) != 2 || plans[0].Device.ID != "cuda:1" || plans[1].Batch >= plans[0].Batch || plans[1].BatchLimit != "memory" || model.PeakBytes() != plans[0].PlannedBytes+plans[1].PlannedBytes {
		t.Fatalf("%+v", plans)
	}
	var inputs []Input
	for i := range 6 {
		inputs = append(inputs, Input{Path: "testdata/" + parity.Photos[i%2], Prompts: []Prompt{box}})
	}
	want, count := runAll(t, openTiny(t, Options{}), inputs[:2]), 0
	machine.ResetTotals()
	for result, err := range model.Run(t.Context(), slices.Values(inputs)) {
		if err != nil || result.Err != nil || result.Name != inputs[count].Path {
			t.Fatal(result.Name, err, result.Err)
		}
		parity.CheckEmbedding(t, result.Embedding.Values(), "tiny", parity.Photos[count%2], 1, 5e-3)
		if iou := parity.IoU(t, result.Masks[0].rle(), want[count%2].Masks[0].COCO()); !(iou >= 0.99) {
			t.Errorf("image %d has IoU %g", count, iou)
		}
		if count++; count == 1 {
			if waits := machine.Totals().Waits; waits[0] == 0 || waits[1] == 0 {
				t.Errorf("a GPU was idle: %v", waits)
			}
			machine.LoseAfter(1, 0)
		}
	}
	if count != len(inputs) || strings.Count(log.String(), `take over its images" device=cuda:1`) != 1 || model.Close() != nil {
		t.Errorf("%d results: %s", count, log.String())
	}
}

// With the kernels dropped, the loss can fall on every kind of call to the driver.
func TestAGPUCanBeLostAtAnyPoint(t *testing.T) {
	machine := trustedGPUs(t, smallAndLarge...)
	inputs := slices.Repeat([]Input{{Path: scene, Prompts: []Prompt{box}, Auto: tinyAuto(1)}}, 12)
	for waits := 0; waits < 60; waits += 7 {
		machine.Hollow = false
		var log strings.Builder
		model := openTiny(t, Options{Device: "cuda", Logger: slog.New(slog.NewTextHandler(&log, nil))})
		machine.Hollow = true
		machine.LoseAfter(waits%2, waits)
		// How much of a run each GPU gets is up to the scheduler, so it may take several to reach that point.
		for runs := 0; !strings.Contains(log.String(), "take over"); runs++ {
			results := runAll(t, model, inputs)
			if runs == 50 || len(results) != len(inputs) || slices.ContainsFunc(results, func(r Result) bool { return len(r.Masks) == 0 }) {
				t.Fatalf("after %d waits, run %d gave %d results, and the log has %s", waits, runs, len(results), log.String())
			}
		}
		machine.LoseAfter(1-waits%2, 0)
		if _, err := model.Embed(t.Context(), parity.Image(t, scene)); err == nil || !strings.Contains(err.Error(), "LAUNCH_FAILED") {
			t.Errorf("with no GPU left, got %v", err)
		}
		model.Close()
		machine.Mend()
	}
}

func TestOnlyItsOwnErrorsRetireAGPU(t *testing.T) {
	for cause, retires := range map[error]bool{
		errors.New("of no known kind"): false,
		cudrv.Status{Code: cudrv.StatusInvalidValue, Name: "CUDA_ERROR_INVALID_VALUE"}: false,
		cudrv.ErrOutOfMemory: true,
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			machine := trustedGPUs(t, smallAndLarge...)
			machine.Hollow = true
			var log strings.Builder
			model := openTiny(t, Options{Device: "cuda", Logger: slog.New(slog.NewTextHandler(&log, nil))})
			once := map[string]error{"cuLaunchKernel": cause}
			machine.Before = func(symbol string) error {
				defer delete(once, symbol)
				return once[symbol]
			}
			_, err := model.Embed(t.Context(), parity.Image(t, scene))
			if strings.Contains(log.String(), "take over") != retires || retires && err != nil || !retires && !errors.Is(err, cause) {
				t.Errorf("got %v, and the log has %s", err, log.String())
			}
			embed(t, model, scene)
		})
	}
}

func TestAnUnfitGPUIsLeftOutUnlessItWasNamed(t *testing.T) {
	trustedGPUs(t, simdriver.GPU{Capability: 61}, simdriver.GPU{Capability: 80, Bytes: 257 << 20}, smallAndLarge[1])
	var log strings.Builder
	model := openTiny(t, Options{Device: "auto", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if len(model.Plans()) != 1 || model.Plan().Device.ID != "cuda:2" || strings.Count(log.String(), "left out") != 2 {
		t.Errorf("%+v: %s", model.Plans(), log.String())
	}
	for device, want := range map[string]error{"cuda:0,2": ErrNoGPU, "cuda:2,1": ErrNoRoom, "cuda:2,3": ErrNoGPU, "cuda:2,": ErrInvalid} {
		if _, err := Open(t.Context(), parity.TinyModel(), &Options{Device: device}); !errors.Is(err, want) {
			t.Errorf("%s: got %v", device, err)
		}
	}
}
