package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/machine"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/plan"
)

// noteUnwritten counts the results that will take more of the disk. One that only replaces an earlier result will not.
func (s *survey) noteUnwritten(record *folder.Record, lacking []*output.Kind) {
	unwritten := slices.DeleteFunc(slices.Clone(lacking), func(kind *output.Kind) bool {
		earlier := record.Results[kind.Name]
		return earlier != nil && earlier.Trouble == "" && earlier.Before == nil
	})
	if slices.Contains(unwritten, output.Masks) {
		unwritten = append(unwritten, s.kindsWithoutFiles()...)
	}
	if len(unwritten) > 0 {
		s.unwritten.Add(unwritten, s.expectedMasks(record.Image))
	}
}

// warnOfSpace asks the system about each kind's folder, since that may be a link to another disk, and about no file.
func (r *running) warnOfSpace() {
	if r.unwritten.Recorded == 0 {
		return
	}
	type demand struct {
		folder     string
		need, free float64
	}
	demands := map[string]*demand{}
	r.unwritten.Layout = r.outputLayout(plan.Of(r.plan))
	for _, share := range r.unwritten.Shares() {
		place, disk, known := r.diskFor(output.Named(share.Kind))
		if !known {
			continue
		}
		if demands[disk.ID] == nil {
			demands[disk.ID] = &demand{folder: place, free: float64(disk.FreeBytes)}
		}
		demands[disk.ID].need += share.Bytes
	}
	for _, id := range slices.Sorted(maps.Keys(demands)) {
		if d := demands[id]; d.need > d.free {
			r.observer.Warn(fmt.Sprintf("the results that are left to write take about %s, and the disk of %s has %s free; "+
				"make room, or save less: `sambatch plan` with these flags gives each kind's size",
				humanize.Bytes(uint64(d.need)), d.folder, humanize.Bytes(uint64(d.free))))
		}
	}
}

// diskFor returns where a kind's files go. Without a kind, or a folder for it yet, that is the output folder.
func (r *running) diskFor(kind *output.Kind) (place string, _ machine.Disk, known bool) {
	if kind != nil && kind.Files != nil {
		top, _, _ := strings.Cut(kind.Files("")[0], "/")
		if disk, known := machine.DiskOf(r.folder.Join(top)); known {
			return r.folder.Join(top), disk, true
		}
		if exists(r.folder.Join(top)) {
			return "", machine.Disk{}, false
		}
	}
	disk, known := machine.DiskOf(r.Out)
	return r.Out, disk, known
}
