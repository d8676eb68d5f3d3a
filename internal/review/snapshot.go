package review

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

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
	s.classes = s.findClasses()
	s.rank()
	if anyNew {
		_ = writeIndex(f.out, s.images) // a folder that cannot be written to only opens more slowly
	}
	if f.snapshot != nil {
		_ = f.records.Close() // they were only read
	}
	f.snapshot = s
	const quick, restFactor = 500 * time.Millisecond, 4
	if took := time.Since(started); took > quick {
		f.restUntil = time.Now().Add(min(restFactor*took, 5*time.Second))
	}
	return nil
}

func (f *Folder) listAll(ctx context.Context, s *snapshot, known []*listed) (anyNew bool, err error) {
	names, err := s.records.Names()
	if err != nil {
		return false, err
	}
	s.images = make([]*listed, len(names))
	var next, read atomic.Int64
	var group errgroup.Group
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			var scanner maskScanner
			for i := next.Add(1) - 1; i < int64(len(names)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				record := s.records.Summary(names[i])
				if record == nil || record.Status == folder.Absent || !filepath.IsLocal(filepath.FromSlash(record.Image)) && record.Error == "" {
					continue
				}
				stamp, isCorrected := f.stampOf(s, record)
				if at, found := findImage(known, record.Image); found && known[at].Stamp == stamp {
					s.images[i] = known[at]
					continue
				}
				s.images[i] = f.list(s, record, isCorrected, &scanner)
				s.images[i].Stamp = stamp
				read.Add(1)
			}
			return ctx.Err()
		})
	}
	err = errors.Join(group.Wait(), s.records.Err())
	s.images = slices.DeleteFunc(s.images, func(l *listed) bool { return l == nil })
	slices.SortFunc(s.images, func(a, b *listed) int { return strings.Compare(a.Name, b.Name) })
	return read.Load() > 0, err
}

// stampOf looks at the sizes and times of an image's files, and reads none.
func (f *Folder) stampOf(s *snapshot, record *folder.Record) (stamp uint64, isCorrected bool) {
	hash := fnv.New64a()
	hash.Write(record.StoredLine())
	addFile := func(info os.FileInfo, err error) {
		if err == nil {
			fmt.Fprintln(hash, info.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	addFile(os.Stat(f.out.Join(output.MasksFile(record.Image))))
	isCorrected = record.Corrections != folder.Corrections{}
	if s.version.corrections != 0 {
		files, err := f.store.Files(record.Image)
		for _, file := range files {
			addFile(file.Info())
		}
		isCorrected = isCorrected || len(files) > 0 || err != nil
	}
	if isCorrected {
		fmt.Fprintln(hash, s.catalog.Classes)
	}
	return hash.Sum64(), isCorrected
}

// list takes the quick way through a mask file that is as a run wrote it.
func (f *Folder) list(s *snapshot, record *folder.Record, isCorrected bool, scanner *maskScanner) *listed {
	if record.IsDone() && !isCorrected && slices.Contains(record.Saved, output.Masks.Name) {
		l := &listed{Name: record.Image, HasMasks: true}
		if scanner.scanFile(f.out.Join(output.MasksFile(record.Image)), record, l) {
			return l
		}
	}
	opened, err := f.read(s, record.Image)
	if err != nil {
		return unlisted(record, err)
	}
	return opened.listed()
}

// findClasses falls back on those in the mask files, for the folders of releases that stored no list.
func (s *snapshot) findClasses() []string {
	if s.catalog.Classes != nil {
		return s.catalog.Classes
	}
	var classes []string
	seen := map[string]bool{"": true}
	for _, img := range s.images {
		for _, class := range img.Classes {
			if !seen[class] {
				seen[class] = true
				classes = append(classes, class)
			}
		}
	}
	slices.Sort(classes)
	return classes
}

func (s *snapshot) isPrompted() bool { return s.manifest.Masks["prompts"] != nil }
