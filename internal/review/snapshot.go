package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/quality"
)

// snapshot is the folder at one time. Masks stay on the disk, and only what ranks and filters them is held.
type snapshot struct {
	version  version
	manifest *folder.Manifest
	records  *folder.Records
	catalog  folder.Catalog
	classes  []string
	skipped  []Problem
	// images are sorted by name, and ranking has their rows worst first.
	images  []*listed
	ranking []place
}

// version changes when a run has written, or a correction has been saved.
type version struct {
	results     string
	corrections int64
}

func (f *Folder) versionNow() version { return version{f.out.Fingerprint(), f.store.Changed()} }

// listed is what is held of one image. The index stores it.
type listed struct {
	Name string
	// Stamp is a hash of all that the rest was worked out from.
	Stamp               uint64
	HasMasks, IsPending bool
	Rows                []row
	// Classes has the names that its rows use.
	Classes  []string
	Problems []Problem
}

// row is one object. Its State indexes States.
type row struct {
	quality.Signs
	ID, Class int32
	State     uint8
}

func (l *listed) add(id int, class string, state State, signs quality.Signs) {
	number := slices.Index(l.Classes, class)
	if number < 0 {
		number = len(l.Classes)
		l.Classes = append(l.Classes, class)
	}
	l.Rows = append(l.Rows, row{signs, int32(id), int32(number), uint8(slices.Index(States[:], state))})
}

func findImage(images []*listed, name string) (index int, found bool) {
	return slices.BinarySearchFunc(images, name, func(l *listed, name string) int { return strings.Compare(l.Name, name) })
}

// load replaces the snapshot. It reads only the mask files that have changed since the known images were listed.
func (f *Folder) load(ctx context.Context, known []*listed) (err error) {
	started := time.Now()
	s := &snapshot{version: f.versionNow(), catalog: f.out.ReadCatalog(), skipped: readSkipped(f.out)}
	if s.manifest, err = f.out.ReadManifest(); err != nil {
		return err
	}
	if s.records, err = f.out.ReadRecords(); err != nil {
		return err
	}
	anyNew, err := f.listAll(ctx, s, known)
	if err != nil {
		return errors.Join(err, s.records.Close())
	}
	s.records.Release()
	s.classes = s.findClasses()
	s.rank()
	if anyNew {
		_ = writeIndex(f.out, s.images) // a folder that cannot be written to only opens more slowly
	}
	f.snapshot = s
	const quick, restFactor = 500 * time.Millisecond, 4
	if took := time.Since(started); took > quick {
		f.restUntil = time.Now().Add(min(restFactor*took, 5*time.Second))
	}
	return nil
}

func (f *Folder) listAll(ctx context.Context, s *snapshot, known []*listed) (anyNew bool, err error) {
	entries, err := s.records.List()
	if err != nil {
		return false, err
	}
	s.images = make([]*listed, len(entries))
	var next, read atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			var scanner maskScanner
			for i := next.Add(1) - 1; i < int64(len(entries)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				stamp, isCorrected := f.stampOf(s, entries[i])
				if at, found := findImage(known, entries[i].Name); found && known[at].Stamp == stamp {
					s.images[i] = known[at]
					continue
				}
				s.images[i] = f.list(s, entries[i].Name, isCorrected, &scanner)
				s.images[i].Stamp = stamp
				read.Add(1)
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(ctx.Err(), s.records.Err()); err != nil {
		return false, err
	}
	slices.SortFunc(s.images, func(a, b *listed) int { return strings.Compare(a.Name, b.Name) })
	return read.Load() > 0, nil
}

// stampOf looks at the sizes and times of an image's files, and reads none.
func (f *Folder) stampOf(s *snapshot, entry folder.Listed) (stamp uint64, isCorrected bool) {
	hash := fnv.New64a()
	fmt.Fprintln(hash, entry.Hash)
	addFile := func(info os.FileInfo, err error) {
		if err == nil {
			fmt.Fprintln(hash, info.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	addFile(os.Stat(f.out.Join(output.MasksFile(entry.Name))))
	isCorrected = entry.HasCorrections
	if s.version.corrections != 0 {
		files, err := f.store.Files(entry.Name)
		for _, file := range files {
			addFile(file.Info())
		}
		isCorrected = isCorrected || len(files) > 0 || err != nil
	}
	if isCorrected {
		fmt.Fprintln(hash, s.catalog.Source, s.catalog.Classes)
	}
	return hash.Sum64(), isCorrected
}

// list takes the quick way through a mask file that is as a run wrote it.
func (f *Folder) list(s *snapshot, name string, isCorrected bool, scanner *maskScanner) *listed {
	record := s.records.Summary(name)
	if record == nil || record.Status == folder.Absent {
		return &listed{Name: name}
	}
	if record.IsDone() && !isCorrected && slices.Contains(record.Saved, output.Masks.Name) {
		l := &listed{Name: name, HasMasks: true}
		if scanner.scanFile(f.out.Join(output.MasksFile(name)), record, l) {
			return l
		}
	}
	opened, err := f.read(s, name)
	if err != nil {
		return unlisted(record, err)
	}
	return opened.listed()
}

// findClasses adds those that only mask files have: of another --images, or of a release that stored no list.
func (s *snapshot) findClasses() []string {
	var more []string
	seen := map[string]bool{"": true}
	for _, class := range s.catalog.Classes {
		seen[class] = true
	}
	for _, img := range s.images {
		for _, class := range img.Classes {
			if !seen[class] {
				seen[class] = true
				more = append(more, class)
			}
		}
	}
	slices.Sort(more)
	return slices.Concat(s.catalog.Classes, more)
}

func (s *snapshot) isPrompted() bool { return s.manifest.Masks["prompts"] != nil }
