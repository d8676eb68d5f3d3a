package corrections

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/wholefile"
)

// saveUntilKilled says "saved" after each correction, and dies at the given change to the disk.
func saveUntilKilled(t *testing.T, out, lastStep string) {
	steps := 0
	wholefile.AfterStep = func(_, _ string) {
		steps++
		if fmt.Sprint(steps) == lastStep {
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
			select {}
		}
	}
	for {
		if err := In(out).Save("a.jpg", &Correction{Action: Add, Picture: picture, Mask: MaskOf(maskOfArea(1))}); err != nil {
			t.Fatal(err)
		}
		fmt.Println("saved")
	}
}

func TestAKillLosesNoSavedCorrection(t *testing.T) {
	if out := os.Getenv("SAVE_INTO"); out != "" {
		saveUntilKilled(t, out, os.Getenv("KILL_AT_STEP"))
	}
	saved := 0
	for step := 1; step <= 9; step++ {
		out := t.TempDir()
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
		command.Env = append(os.Environ(), "SAVE_INTO="+out, fmt.Sprint("KILL_AT_STEP=", step))
		said, _ := command.Output() // it is killed
		saved = strings.Count(string(said), "saved\n")
		if h := In(out).Read("a.jpg"); len(h.Standing) < saved || len(h.Standing) > saved+1 || h.Unreadable != nil {
			t.Errorf("step %d: %d were saved, and there are %d and %q", step, saved, len(h.Standing), h.Unreadable)
		}
	}
	if saved == 0 {
		t.Error("no correction was ever saved")
	}
}
