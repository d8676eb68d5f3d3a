package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/ptxsim/simdriver"
	"github.com/sambatch/sambatch/kernels"
)

func TestWithoutAGPU(t *testing.T) {
	simdriver.Install(t)
	if o := runTiny(t, scenes, "--device", "auto", "--save", "embeddings"); o.status != exitDone || !strings.HasPrefix(o.stderr, "using the CPU: the NVIDIA driver finds no GPU") {
		t.Errorf("auto: %d, %s", o.status, o.stderr)
	}
	if o := runTiny(t, scenes, "--device", "cuda"); o.status != exitCouldNotRun || !strings.Contains(o.stderr, "nvidia-smi") {
		t.Errorf("cuda: %d, %s", o.status, o.stderr)
	}
	if o := sambatchWith(t, "doctor"); o.status != exitDone || !strings.Contains(o.stdout, "checks passed") || !strings.Contains(o.stdout, "no GPU: ") {
		t.Errorf("doctor: %+v", o)
	}
}

func TestDoctorFailsAGPUThatComputesWrongly(t *testing.T) {
	machine := simdriver.Install(t, simdriver.GPU{Capability: 75, Bytes: 1 << 30})
	machine.LtMilliseconds = 1
	machine.EditPTX = func(ptx string) string { return strings.ReplaceAll(ptx, ".trans.", ".") }
	o := sambatchWith(t, "doctor", "--json")
	var d diagnosis
	if err := json.Unmarshal([]byte(o.stdout), &d); err != nil || o.status != exitCouldNotRun || d.PTX != kernels.Hash() {
		t.Fatalf("%+v, %v", o, err)
	}
	gpu := d.Devices[1]
	if fp16, bf16, fp32 := gpu.Checks[0], gpu.Checks[1], gpu.Checks[2]; len(fp16.Failures) == 0 || bf16.Unsupported == "" || len(fp32.Failures) > 0 || !strings.HasPrefix(gpu.Library, "12.4.5") {
		t.Errorf("%+v", gpu)
	}
}
