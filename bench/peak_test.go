package bench

import (
	"strings"
	"testing"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/ptxsim/simdriver"
	"github.com/sambatch/sambatch/internal/report"
)

func TestAGPUsPeakRunsItsProduct(t *testing.T) {
	machine, r := simdriver.Install(t, simdriver.GPU{Capability: 80, Bytes: 1 << 30}), &report.Report{}
	gpuPeakSide = 128
	if err := measurePeak(t.Context(), sambatch.Device{ID: "cuda:0"}, r); err != nil || !strings.HasPrefix(r.Driver, "CUDA 12.4") || machine.Totals().Kernels["linear"].Launches != 20 {
		t.Errorf("%+v, %v", r, err)
	}
}
