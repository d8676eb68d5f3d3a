package job

import (
	"cmp"
	"context"
	"errors"
	"image"
	"slices"

	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/plan"
)

// This file reads an image again for the kinds that need all its pixels. The model's pipeline keeps only a small
// picture, since every image in flight would otherwise be held at full size.

// errNoOriginal marks an image that could not be read again.
var errNoOriginal = errors.New("it could not be read at full size")

func needsOriginal(kinds []*output.Kind) bool {
	return slices.ContainsFunc(kinds, func(kind *output.Kind) bool { return kind.NeedsOriginal })
}

// fetchMember reads an archive's member for its writer. Writers run in any order, and an archive is quick only in its own.
func (r *running) fetchMember(t *task, archives *inputs.Cursor) {
	if t.entry.Member > 0 && t.entry.Err == nil && needsOriginal(t.lacking) {
		t.member, t.entry.Err = archives.Read(t.entry, r.reader())
	}
}

// withOriginal sets the image's Original for as long as save takes, if any of the task's kinds will look at it.
func (r *running) withOriginal(ctx context.Context, t *task, img *output.Image, save func() error) error {
	if len(img.Masks) == 0 || !needsOriginal(t.lacking) {
		return save()
	}
	file, err := r.loadAgain(t)
	if err != nil {
		return errkind.Mark(err, errNoOriginal)
	}
	share := min(file.NeedBytes, plan.Of(r.plan).DecodeBytes)
	if err := r.originals.Acquire(ctx, share); err != nil {
		return err
	}
	defer r.originals.Release(share)
	original, release, err := r.openOriginal(ctx, file)
	if err != nil {
		return cmp.Or(ctx.Err(), errkind.Mark(err, errNoOriginal))
	}
	defer release()
	if original.Size() != image.Pt(t.record.Width, t.record.Height) {
		return errkind.Mark(t.hasChanged(), errNoOriginal)
	}
	img.Original = func(part image.Rectangle) (*imageio.Picture, error) {
		pixels, err := original.Crop(ctx, part)
		if err != nil {
			return nil, cmp.Or(ctx.Err(), errkind.Mark(err, errNoOriginal))
		}
		return pixels, nil
	}
	return save()
}

func (r *running) openOriginal(ctx context.Context, file *imageio.File) (original imageio.Cropper, release func(), err error) {
	if r.IsTiled() {
		windows, err := file.Windows(ctx)
		return windows, func() { _ = windows.Close() }, err // it was only read
	}
	img, err := file.Decode()
	return img, func() { img.Release() }, err
}

// loadAgain returns the file that the masks were made from, if there is room to decode it.
func (r *running) loadAgain(t *task) (file *imageio.File, err error) {
	if t.entry.Member > 0 {
		file, err = r.reader().Inspect(t.member)
	} else {
		file, err = r.readerFor(t.entry).Load(t.entry.Path)
	}
	if err != nil {
		return nil, err
	}
	if t.record.Content != "" && r.contentOfFile(t, file) != t.record.Content {
		return nil, t.hasChanged()
	}
	return file, plan.Of(r.plan).Admit(file.NeedBytes)
}

// contentOfFile reads a file that stays on the disk again only if it no longer looks as it did.
func (r *running) contentOfFile(t *task, file *imageio.File) string {
	if file.Data != nil {
		return folder.Digest(file.Data)
	}
	now := t.entry
	now.Stat()
	if now.Err == nil && hasSameStat(t.record, now) {
		return t.record.Content
	}
	return r.contentOfEntry(now)
}

// hasChanged forgets the file's time, so that the next run looks at its content.
func (t *task) hasChanged() error {
	t.record.Modified = 0
	return errors.New("it has changed since its masks were made; run again")
}
