package job

import (
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/sambatch/sambatch/internal/machine"
	"github.com/sambatch/sambatch/internal/prompts"
)

func (j *Job) checkROI() error {
	if info, err := os.Stat(j.ROI); j.ROI != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--roi %s is no folder; name one with a mask for each image", j.ROI)
	}
	return nil
}

func (j *Job) readPrompts(locate prompts.Locator) (err error) {
	if len(j.layout.Sources) == 0 {
		return nil
	}
	defer collectEagerly()()
	names := slices.AppendSeq(make([]string, 0, j.entries.Len()), j.entries.Names())
	pagesByStack := j.pagesByStack(names)
	names = slices.AppendSeq(names, maps.Keys(pagesByStack))
	options := j.promptOptions()
	options.Locate = locate
	if j.prompts, err = j.layout.Read(j.Images, names, options); err != nil {
		return err
	}
	return j.spreadOverPages(pagesByStack)
}

func (j *Job) promptOptions() prompts.Options {
	return prompts.Options{Encoding: j.Encoding, MaxMemory: j.roomForPrompts(), Reading: j.Reading}
}

// collectorSetting is held while the collector's setting, which the whole process shares, is changed.
var collectorSetting sync.Mutex

// collectEagerly keeps garbage to a tenth of what is live, where by default it may double the heap. The plan
// counts only what stays live. The function that it returns undoes that, and gives the garbage back to the system.
func collectEagerly() (undo func()) {
	collectorSetting.Lock()
	usual := debug.SetGCPercent(10)
	return func() {
		debug.SetGCPercent(usual)
		collectorSetting.Unlock()
		debug.FreeOSMemory()
	}
}

// roomForPrompts returns the most that the process may hold, or 0 if nothing says.
func (j *Job) roomForPrompts() int64 {
	room := machine.AvailableBytes()
	if room > 0 {
		room += machine.PeakResidentBytes()
	}
	if limit := j.Options.MaxMemory; limit > 0 && (room == 0 || limit < room) && !j.mayUseGPU() {
		return limit
	}
	return room
}

// mayUseGPU matters because --max-memory then caps the GPU's memory, and not the process's.
func (j *Job) mayUseGPU() bool {
	choice, err := j.Devices()
	return err == nil && choice.MayUseOwnMemory()
}
