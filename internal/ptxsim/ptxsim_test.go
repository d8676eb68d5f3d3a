package ptxsim

import (
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/backend"
)

// kernelOf gives the body its thread's number in %r1, four times that in %r2, and 256 bytes of global memory at %rd1.
func kernelOf(body string) string {
	return `.target sm_80
.extern .shared .align 16 .b8 scratch[];
.visible .entry test(.param .u64 memory) {
	.reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .pred %p<3>;
	mov.u32 %r1, %tid.x; shl.b32 %r2, %r1, 2; ld.param.u64 %rd1, [memory];
	` + body + "\n}"
}

func runBody(body string) (first uint32, stats Stats, err error) {
	module, err := Parse(kernelOf(body))
	if err != nil {
		return 0, stats, err
	}
	var memory Memory
	address, result := memory.Allocate(256), make([]uint32, 1)
	err = memory.Write(address, make([]byte, 16))
	if err == nil {
		err = module.Kernels["test"].Run(&memory, Launch{Grid: [3]int{1, 1, 1}, Threads: 64, DynamicShared: 8192, Params: backend.Bytes([]uint64{address})}, &stats)
	}
	if err == nil {
		err = memory.Read(backend.Bytes(result), address)
	}
	return result[0], stats, err
}

func TestWhatAGPUMightLetPassIsAnError(t *testing.T) {
	const own, neighbour = "st.shared.u32 [%r2], %r1;", "xor.b32 %r3, %r2, 4; ld.shared.u32 %r4, [%r3];"
	const otherWarp = "xor.b32 %r3, %r2, 128; ld.shared.u32 %r4, [%r3];"
	const copyOwn = "cp.async.ca.shared.global [%r2], [%rd1], 4; cp.async.commit_group;"
	for body, want := range map[string]string{
		"add.sat.s32 %r3, %r1, 1;":                                  "unknown instruction",
		"mov.u32 %r3, %clock;":                                      "unknown register",
		"ld.global.u32 %r3, [%rd1+256];":                            "out of bounds",
		"ld.global.u32 %r3, [%rd1+16];":                             "uninitialised",
		"ld.global.u32 %r3, [%rd1+2];":                              "misaligned",
		"st.shared.u32 [%r2+8192], %r1;":                            "out of bounds",
		"ld.shared.u32 %r3, [%r2];":                                 "uninitialised",
		"st.shared.u32 [scratch], %r1;":                             "race",
		own + neighbour:                                             "race",
		own + "bar.warp.sync -1;" + neighbour:                       "",
		own + "bar.sync 0;" + otherWarp:                             "",
		own + "bar.sync 0;" + otherWarp + "bar.warp.sync -1;" + own: "race",
		own + "bar.sync 0;" + otherWarp + "bar.sync 0;" + own:       "",
		copyOwn + "bar.sync 0;" + neighbour:                         "before the wait",
		copyOwn + "cp.async.wait_group 0;" + neighbour:              "race",
		copyOwn + "cp.async.wait_group 0; bar.sync 0;" + otherWarp:  "",
		"setp.lt.u32 %p1, %r1, 5; @%p1 bra end; shfl.sync.bfly.b32 %r3, %r1, 1, 31, -1; end: ret;": "take part",
	} {
		if _, _, err := runBody(body); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestLanesThatPartMeetAgain(t *testing.T) {
	// The odd lanes' detour lies after the place where they rejoin, as compilers put cold code.
	got, _, err := runBody(`and.b32 %r3, %r1, 1; setp.eq.u32 %p1, %r3, 1; @%p1 bra cold;
		join: shfl.sync.bfly.b32 %r4, %r3, 1, 31, -1; red.global.add.u32 [%rd1], %r4; ret;
		cold: mov.u32 %r3, 10; bra join;`)
	if err != nil || got != 320 {
		t.Fatal(got, err)
	}
}

func TestCounts(t *testing.T) {
	for stride, want := range map[string]int64{"1": 0, "2": 32, "31": 0, "32": 62} {
		_, stats, err := runBody("mul.lo.u32 %r3, %r2, " + stride + "; st.shared.u32 [%r3], %r1; ld.global.u32 %r4, [%rd1];")
		if err != nil || stats.BankConflicts != want || stats.GlobalRead != 256 {
			t.Errorf("stride %s: %+v, %v", stride, stats, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(kernelOf("a: @!%p1 ld.shared.v2.u32 {%r3, %r4}, [scratch+8]; mov.b64 %rd2, {%r3, %r4}; bra a;"))
	f.Fuzz(func(t *testing.T, text string) {
		if module, err := Parse(text); (module == nil) == (err == nil) {
			t.Fatal(module, err)
		}
	})
}
