package kernels

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/devtools"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

var hotKernels = []string{
	"linear", "fused_attention_64", "fused_attention_80",
	"window_attention_64", "window_attention_80", "window_attention_96",
}

// lowRankKernels have short steps, and so few tensor-core instructions. Those that write make no asynchronous copy.
var lowRankKernels = []string{"read_image_0", "read_image_64", "read_image_128", "write_image_0", "write_image_64", "upscale_image"}

// maskKernels use no tensor cores.
var maskKernels = []string{"choose_masks", "mask_stats", "mask_bits"}

var int8Kernels = []string{"linear_int8", "layer_norm_int8", "quantise"}

func checkNoSpills(t *testing.T, report, kernel string) {
	t.Helper()
	if !regexp.MustCompile(`properties for ` + kernel + `\s+0 bytes stack frame, 0 bytes spill stores`).MatchString(report) {
		t.Errorf("%s spills:\n%s", kernel, report)
	}
}

const disassemblerName = "cuda13/bin/cuobjdump"

func checkMachineCode(t *testing.T, toolkit, capability, module string) {
	disassembler := devtools.Path(t, disassemblerName)
	binary := filepath.Join(t.TempDir(), "module.cubin")
	_, report := devtools.Run(t, devtools.Path(t, toolkit+"/bin/ptxas"), "-v", "-arch=sm_"+capability, "ptx/"+module+".ptx", "-o", binary)
	for _, kernel := range maskKernels {
		checkNoSpills(t, report, kernel)
	}
	for _, kernel := range slices.Concat(hotKernels, lowRankKernels) {
		checkNoSpills(t, report, kernel)
		code, _ := devtools.Run(t, disassembler, "-sass", "-fun", kernel, binary)
		least, copies := 64, capability != "75"
		if slices.Contains(lowRankKernels, kernel) {
			least, copies = 16, copies && !strings.HasPrefix(kernel, "write")
		}
		if strings.Count(code, "HMMA") < least || copies && !strings.Contains(code, "LDGSTS") {
			t.Errorf("%s lacks tensor-core instructions or asynchronous copies", kernel)
		}
	}
	for _, kernel := range int8Kernels {
		checkNoSpills(t, report, kernel)
	}
	code, _ := devtools.Run(t, disassembler, "-sass", "-fun", "linear_int8", binary)
	if strings.Count(code, "IMMA") < 128 || capability != "75" && !strings.Contains(code, "LDGSTS") {
		t.Error("linear_int8 lacks integer tensor-core instructions or asynchronous copies")
	}
}

// The driver assembles the PTX as ptxas does. Both an old one and a new one must keep the hot kernels in registers.
func TestMachineCode(t *testing.T) {
	targets := map[string][]string{
		"cuda13": {"75", "80", "86", "89", "90", "100", "120"},
		"cuda12": {"90"},
	}
	// t.Setenv would rule out parallel subtests, and no other test of this package minds the variable.
	if err := os.Setenv("NVDISASM_PATH", filepath.Dir(devtools.Path(t, disassemblerName))); err != nil {
		t.Fatal(err)
	}
	for toolkit, capabilities := range targets {
		for _, capability := range capabilities {
			modules := []string{"sm80_fp16", "sm80_bf16"}
			if capability == "75" {
				modules = []string{"sm75_fp16"}
			}
			for _, module := range modules {
				t.Run(toolkit+"/sm_"+capability+"/"+module, func(t *testing.T) {
					if toolkit != "cuda13" || capability != "90" {
						parity.OnlyInCI(t)
					}
					t.Parallel()
					checkMachineCode(t, toolkit, capability, module)
				})
			}
		}
	}
}
