package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
)

// work is what one entry needs.
type work uint8

const (
	nothing work = iota
	// identifying is for an image whose size, time or place is not its record's.
	identifying
	// building takes only the masks that the folder has, and not the image.
	building
	decoding
)

// survey compares the folder with the inputs before anything is changed. It finds the work, and every reason to refuse it.
type survey struct {
	*running
	// mutex is for the identifying of images, which goes on beside the survey's own goroutine.
	mutex sync.Mutex
	// sources is keyed by the --images of earlier runs.
	sources map[string]*earlierSource
	// unlistable holds the folders and archives that could not be read. Nothing is known of the images in them.
	unlistable map[string]bool
	// inTheWay holds files that may turn out to be an absent image's results.
	inTheWay []*folder.InTheWay
	// pipedEarlier names an image of an earlier piped list that this one lacks.
	pipedEarlier string
}

// earlierSource is how the results of one --images compare with this run's inputs.
type earlierSource struct {
	// same counts the images that are among the inputs, and unlisted names one that is not.
	same     int
	unlisted string
	// different is a record whose name is among the inputs, but is another picture there.
	different *folder.Record
}

func (s *survey) sourceOf(record *folder.Record) *earlierSource {
	if s.sources[record.Source] == nil {
		s.sources[record.Source] = &earlierSource{}
	}
	return s.sources[record.Source]
}

// hasMoved reports whether an earlier --images is now this one: it is gone, and some of its images are here.
// Format version 1 did not record its --images, which thus counts as gone.
func (s *survey) hasMoved(name string) bool {
	return name != s.source.name && name != stream && !exists(name) && s.sources[name] != nil && s.sources[name].same > 0
}

func (r *running) survey(ctx context.Context) error {
	s := &survey{running: r, sources: map[string]*earlierSource{}, unlistable: map[string]bool{}}
	if err := s.listed(); err != nil {
		return err
	}
	if err := s.identify(ctx); err != nil {
		return err
	}
	absentFiles, err := s.unlisted()
	if err != nil {
		return err
	}
	if err := r.folder.ExamineCombined(); err != nil {
		return err
	}
	for _, check := range []func() error{s.checkPictures, s.checkCombined, r.folder.Records().Err} {
		if err := check(); err != nil {
			return err
		}
	}
	return s.checkInTheWay(absentFiles)
}

// listed looks at each input, and leaves those that must be read to identify.
func (s *survey) listed() error {
	s.work = make([]work, s.entries.Len())
	for i, entry := range s.entries.All() {
		if s.isStopped() {
			return context.Canceled
		}
		if entry.Err != nil {
			s.unlistable[entry.Name] = true
		}
		if !s.anyReadable {
			entry.Stat()
			s.anyReadable = entry.Err == nil
		}
		if !s.Shard.Has(entry.Name) {
			continue
		}
		record := s.folder.Records().Take(entry.Name)
		if record == nil {
			if err := s.plan(i, entry, &folder.Record{Image: entry.Name}); err != nil {
				return err
			}
			continue
		}
		entry.Stat()
		mustBeRead := !s.looksUnchanged(record, entry) || entry.Member > 0 && s.lacksPlace(record, entry)
		if entry.Err == nil && len(record.Results) > 0 && mustBeRead {
			s.work[i] = identifying
		} else if err := s.revise(i, entry, record, func() error { return s.takeAsItLooks(record, entry) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) looksUnchanged(record *folder.Record, entry inputs.Entry) bool {
	samePlace := record.Source == "" || s.source.holds(record, entry) // format version 1 recorded no place
	return samePlace && hasSameStat(record, entry) && record.ExifIgnored == s.Options.IgnoreOrientation
}

func hasSameStat(record *folder.Record, entry inputs.Entry) bool {
	sameArchive := record.ArchiveModified == 0 || record.ArchiveModified == entry.ArchiveModified
	return record.Bytes == entry.Bytes && record.Modified == entry.Modified && sameArchive
}

// takeAsItLooks is for an image that need not be read: it is unchanged, has no results, or cannot be read at all.
func (s *survey) takeAsItLooks(record *folder.Record, entry inputs.Entry) error {
	switch {
	case entry.Err != nil:
		record.Gone = errors.Is(entry.Err, fs.ErrNotExist) && (record.Source == "" || record.Source == s.source.name)
		s.unlistable[entry.Name] = true
	case s.looksUnchanged(record, entry):
		s.sourceOf(record).same++
		s.source.claim(record, entry)
		record.ArchiveModified = entry.ArchiveModified // format version 1 lacks it
	default:
		record.Pixels = ""
	}
	return nil
}

// revise brings a record up to date with its files, and then through compare with its image.
func (s *survey) revise(index int, entry inputs.Entry, record *folder.Record, compare func() error) error {
	if err := s.folder.Examine(record); err != nil {
		return err
	}
	if err := compare(); err != nil {
		return err
	}
	if entry.Err == nil {
		s.notePlaceSettings(record, entry)
		s.noteRequest(record)
		s.noteLabels(record)
	}
	if err := s.plan(index, entry, record); err != nil {
		return err
	}
	switch {
	case s.work[index] == nothing:
		record.Status, record.Error = folder.Done, ""
	case record.Status != folder.Failed:
		record.Status = folder.Pending
	}
	if !record.IsRevised() {
		return nil
	}
	s.anyRevised = true
	return s.folder.Add(record)
}

// plan sets an entry's work, and makes sure that there is room for its files.
func (s *survey) plan(index int, entry inputs.Entry, record *folder.Record) error {
	lacking := record.Lacks(s.kindsFor(index, entry))
	switch {
	case entry.Err != nil || record.Pixels == "" || s.work[index] == decoding:
		s.work[index] = decoding
	case len(lacking) == 0:
		s.work[index] = nothing
		s.summary.Skipped++
		return nil
	case needs(lacking, output.FromEmbedding, output.FromPicture) || needs(lacking, output.FromMasks) && !record.Has(output.Masks):
		s.work[index] = decoding
	default:
		s.work[index] = building
	}
	s.summary.Left++
	if entry.Err != nil {
		return nil //nolint:nilerr // the image fails in its turn
	}
	s.noteUnwritten(record, lacking)
	for _, kind := range lacking {
		for _, obstacle := range s.folder.CheckRoom(record, kind, entry.Path) {
			// After a.jpg has become a.png, such a kind's file is still the absent image's.
			inTheWay, is := errors.AsType[*folder.InTheWay](obstacle)
			if !is || !kind.DropsNames || s.folder.Records().IsEmpty() {
				return obstacle
			}
			s.inTheWay = append(s.inTheWay, inTheWay)
		}
	}
	return nil
}

// unlisted marks the results of images that this --images no longer has, and returns the names of their files.
// The results of any other --images are left as they are.
func (s *survey) unlisted() (files *folder.NameSet, err error) {
	files, moved := &folder.NameSet{}, map[string]bool{}
	for name := range s.sources {
		moved[name] = s.hasMoved(name)
	}
	for record := range s.folder.Records().RestOf(s.Shard) {
		if s.isInUnlistable(record.Image) {
			continue
		}
		switch {
		case record.Source == stream && s.source.name == stream && exists(record.Location()):
			// One piped list cannot be told from another, so only an image whose file has gone is absent.
			s.pipedEarlier = record.Image
			if record.Gone {
				record.Status, record.Gone = folder.Pending, false
			}
		case record.Source == s.source.name || moved[record.Source]:
			record.Source, record.Status, record.Error, record.Gone = s.source.name, folder.Absent, "", true
		case record.HasWork():
			s.sourceOf(record).unlisted = record.Image
		}
		if record.Source == s.source.name || record.Status == folder.Writing {
			err = s.folder.Examine(record)
		}
		if record.Source == s.source.name && len(s.inTheWay) > 0 {
			files.AddFiles(record)
		}
		if err == nil && record.IsRevised() {
			s.anyRevised = true
			err = s.folder.Add(record)
		}
		if err != nil {
			return nil, err
		}
	}
	files.Seal()
	return files, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (s *survey) isInUnlistable(name string) bool {
	for above := path.Dir(name); path.Dir(above) != above; above = path.Dir(above) {
		if s.unlistable[above] {
			return true
		}
	}
	return false
}

// checkPictures refuses to replace what another --images gave.
func (s *survey) checkPictures() error {
	for name, earlier := range s.sources {
		if record := earlier.different; record != nil && !s.hasMoved(name) {
			return fmt.Errorf("%s has results for %s that were made from another picture, %s; "+
				"choose another folder with --out, or replace all results with --overwrite", s.Out, record.Image, describeSource(name))
		}
	}
	if _, err := os.Stat(s.folder.Join(folder.JournalName)); err == nil && s.Overwrite && !s.anyReadable {
		return fmt.Errorf("none of the images in %s can be read, so --overwrite would only lose results; "+
			"check that their disk is mounted", s.Images)
	}
	return nil
}

func describeSource(name string) string {
	if name == "" {
		return "under an earlier --images"
	}
	return "under --images " + name
}

func (s *survey) checkCombined() error {
	if err := s.checkSkippedRoom(s.folder); err != nil {
		return err
	}
	for _, kind := range s.combinedKinds() {
		if err := s.folder.CheckCombinedRoom(kind, s.outputRun(s.folder)); err != nil {
			return err
		}
		name, there := s.folder.CombinedSource(kind)
		if earlier := s.sources[name]; there && earlier != nil && earlier.unlisted != "" {
			return fmt.Errorf("%s covers other pictures, such as %s %s; move it, or choose another folder with --out",
				s.folder.Join(kind.Combined), earlier.unlisted, describeSource(name))
		}
		if there && name == stream && s.pipedEarlier != "" {
			s.notice(fmt.Sprintf("%s will cover only this list, and not images such as %s, whose own results stay; "+
				"pipe in all the lists together to cover them", s.folder.Join(kind.Combined), s.pipedEarlier))
		}
	}
	return nil
}

func (s *survey) checkInTheWay(absentFiles *folder.NameSet) error {
	for _, obstacle := range s.inTheWay {
		if !absentFiles.HasFile(obstacle.Name) {
			return obstacle
		}
		if !s.Prune {
			return fmt.Errorf("%s is in the way, and belongs to an image that is gone; add --prune to remove that image's results", obstacle.Path)
		}
		s.prunesFirst = true
	}
	return nil
}
