package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/inputs"
)

// errIdentified takes an image out of the pipeline once it has been decoded.
var errIdentified = errors.New("it was only to be identified")

// identify reads the images whose size, time or place has changed. Equal bytes settle it. Otherwise the image is
// decoded, since a file can change where its picture does not.
func (s *survey) identify(ctx context.Context) error {
	if !slices.Contains(s.work, identifying) {
		return nil
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	settle := func(t *task) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if err := s.revise(t.index, t.entry, t.record, func() error { return s.compare(t) }); err != nil {
			fail(err)
		}
	}
	chosen := slices.Clone(s.work)
	start := func(t *task, input *sambatch.Input) (goesOn bool) {
		if t.entry.Member == 0 {
			t.content = s.contentOfEntry(t.entry)
		}
		if t.entry.Err != nil || t.hasSameContent() && t.record.ExifIgnored == s.Options.IgnoreOrientation {
			settle(t)
			return false
		}
		input.Prepare = func(_ *sambatch.Input, decoded sambatch.Decoded) error {
			t.decoded = decoded
			return errIdentified
		}
		return true
	}
	err := s.throughModel(ctx, chosen, identifying, start, func(t *task, _ sambatch.Result) { settle(t) })
	switch {
	case context.Cause(ctx) != nil:
		return context.Cause(ctx)
	case s.isStopped():
		return context.Canceled
	}
	return err
}

func (t *task) hasSameContent() bool { return t.content != "" && t.content == t.record.Content }

// compare decides whether an image that has been read is still its record's picture.
func (s *survey) compare(t *task) error {
	record, entry := t.record, t.entry
	samePlace := s.source.holds(record, entry)
	sameStat := hasSameStat(record, entry)
	sameFile := t.hasSameContent() || record.Content == "" && sameStat && (samePlace || record.Source == "")
	otherFile := record.Bytes != entry.Bytes || t.content != "" && record.Content != "" && !sameFile
	sameExif, isDecoded := record.ExifIgnored == s.Options.IgnoreOrientation, t.decoded.Digest != ""

	switch {
	case sameFile && sameExif, isDecoded && t.decoded.Digest == record.Pixels:
		s.sourceOf(record).same++
		if otherFile {
			record.OutdateOriginals() // the digest is of a smaller picture, which may hide a change
		}
		if otherFile && s.folder.Manifest().SeesFinerPixels() {
			record.OutdateMasks()
		}
	case sameFile && isDecoded && record.HasWork():
		return fmt.Errorf("%s is turned by its EXIF, and its results in %s were made with --exif %s; "+
			"add that flag, or choose another folder with --out", entry.Name, s.Out, exifFlag(record.ExifIgnored))
	case !sameFile && !samePlace && record.HasWork():
		earlier := *record
		s.sourceOf(record).different = &earlier
		record.Pixels = ""
	case isDecoded || otherFile:
		record.Pixels = ""
	default:
		// It could not be read, so it may be unchanged. It fails in its turn, and its results stay.
		s.work[t.index] = decoding
		if sameFile {
			s.source.claim(record, entry)
		}
		return nil
	}
	s.noteImage(record, entry, t.content, t.decoded)
	s.notePlace(t)
	return nil
}

// noteImage records an image as it is now. Its picture stays as it was, unless it has been decoded.
func (j *Job) noteImage(record *folder.Record, entry inputs.Entry, content string, decoded sambatch.Decoded) {
	j.source.claim(record, entry)
	record.Seen = folder.Seen{
		Bytes: entry.Bytes, Modified: entry.Modified, ArchiveModified: entry.ArchiveModified, Content: content,
	}
	record.ExifIgnored = j.Options.IgnoreOrientation
	if decoded.Digest != "" {
		record.Pixels, record.Width, record.Height = decoded.Digest, decoded.Size.X, decoded.Size.Y
		record.BandsLeftOut, record.PagesLeftOut = decoded.BandsLeftOut, decoded.PagesLeftOut
	}
}
