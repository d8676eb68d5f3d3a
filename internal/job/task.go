package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/geo"
	"github.com/sambatch/sambatch/internal/inputs"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/tiles"
	"github.com/sambatch/sambatch/internal/trace"
)

// task is one image's turn.
type task struct {
	index  int
	entry  inputs.Entry
	record *folder.Record
	// isFirst says that the folder had no picture of the image.
	isFirst bool
	// content is the file's digest, and decoded its picture, once they are known.
	content string
	decoded sambatch.Decoded
	// lacking holds the kinds to make. Unless stored is nil, their masks are the folder's own.
	lacking []*output.Kind
	stored  []sambatch.Mask
	// member is the file of an image in an archive, if its writer needs that.
	member []byte
	// memberPlace is the georeferencing of an image in an archive.
	memberPlace *geo.Reference
}

func (r *running) newTask(index int, entry inputs.Entry) *task {
	entry.Stat()
	t := &task{index: index, entry: entry, record: r.folder.Records().Get(entry.Name)}
	if t.record == nil {
		t.record = &folder.Record{Image: entry.Name}
	}
	t.isFirst = len(t.record.Results) == 0
	return t
}

// inputOf gives an entry that cannot be read an empty input. That fails in its turn, and finish gives the reason.
func (r *running) inputOf(t *task, archives *inputs.Cursor) sambatch.Input {
	input := sambatch.Input{Name: t.entry.Name, Path: t.entry.Path, Page: t.entry.Page}
	if t.entry.Err == nil && t.entry.Member > 0 {
		input.Data, t.entry.Err = archives.Read(t.entry, r.reader())
		t.content = folder.Digest(input.Data)
		t.memberPlace = geo.Read(input.Data)
	}
	if t.entry.Err != nil {
		t.content = ""
		return sambatch.Input{Name: t.entry.Name}
	}
	if r.prompts == nil && r.MakesMasks() {
		input.Auto = r.Auto // the loader needs to know of crops, even if prepare then finds the masks stored
	}
	return input
}

// chooseKinds finds what an image lacks, and reads its masks if those files can be built from them.
func (r *running) chooseKinds(t *task) {
	r.noteLabels(t.record)
	t.lacking = t.record.Lacks(r.kindsFor(t.index, t.entry))
	if !needs(t.lacking, output.FromMasks, output.FromPicture) || !t.record.Has(output.Masks) {
		return
	}
	prompted := -1
	if r.prompts != nil && !r.Multimask {
		prompted = len(r.promptsFor(t.entry.Name).Wanted())
	}
	// Masks that were edited into something else are computed again, and the file is kept.
	if data, err := r.folder.Read(output.MasksFile(t.entry.Name)); err == nil {
		t.stored, _ = output.ParseMasks(data, image.Pt(t.record.Width, t.record.Height), prompted)
	}
}

func (t *task) needsMasks() bool {
	return t.stored == nil && needs(t.lacking, output.FromMasks, output.FromPicture)
}

func (t *task) needsModel() bool {
	return t.needsMasks() || needs(t.lacking, output.FromEmbedding, output.FromPicture)
}

// prepare asks the model for no more than the folder lacks of an image that has just been decoded.
func (r *running) prepare(t *task, input *sambatch.Input, decoded sambatch.Decoded) (err error) {
	if t.entry.Member == 0 {
		r.digestFile(t)
	}
	r.noteImage(t.record, t.entry, t.content, decoded)
	r.notePlace(t)
	r.notePlaceSettings(t.record, t.entry)
	r.noteRequest(t.record)
	r.chooseKinds(t)
	if !t.needsMasks() {
		input.Auto = nil
	} else if err := r.ask(input, decoded.Size); err != nil {
		return err
	}
	r.warnOfShrinking(input.Name, decoded.Size, input.Prompts)
	if len(input.Prompts) == 0 && input.Auto == nil && !r.Saves(output.Embeddings.Name) {
		return nil
	}
	if err := r.openTileStore(t); err != nil {
		return err
	}
	input.Embedding, err = r.storedEmbedding(t.record, decoded.Size)
	return err
}

// digestFile reads the file a second time, from the system's cache. If it has changed since its turn began, its
// digest and time are left out, so that the next run decodes it to see.
func (r *running) digestFile(t *task) {
	t.content = r.contentOfEntry(t.entry)
	now := t.entry
	now.Stat()
	if now.Err != nil || now.Bytes != t.entry.Bytes || now.Modified != t.entry.Modified {
		t.content, t.entry.Modified = "", 0
	}
}

// ask sets an input's prompts, or the clicks inside its ROI mask.
func (j *Job) ask(input *sambatch.Input, size image.Point) (err error) {
	if input.Prompts, err = j.promptsFor(input.Name).Prompts(size); err != nil {
		return err
	}
	for i := range input.Prompts {
		input.Prompts[i].Multimask = j.Multimask
	}
	if j.ROI != "" {
		input.Auto, err = j.insideROI(input.Name, size)
	}
	return err
}

// finish stores an image's results, or its failure. It returns only an error that should end the run.
func (r *running) finish(ctx context.Context, t *task, result sambatch.Result) error {
	defer trace.From(ctx, trace.Stages).Since(time.Now(), "writer", t.entry.Name, r.writers)
	switch err := r.tileStores.close(t.entry.Name); {
	case errors.Is(result.Err, errStopped):
		return err
	case errors.Is(result.Err, tiles.ErrStore), err != nil:
		return cmp.Or(err, result.Err)
	}
	failure := result.Err
	if t.entry.Err != nil {
		failure = t.entry.Err
		if !strings.Contains(failure.Error(), path.Base(t.entry.Name)) {
			failure = fmt.Errorf("%s: %w", t.entry.Name, failure)
		}
	}
	if t.stored != nil {
		result.Masks = t.stored
	}
	if failure == nil {
		switch err := r.save(ctx, t, result); {
		case errors.Is(err, syscall.ENAMETOOLONG):
			failure = fmt.Errorf("%s: its name leaves no room for the result's extension; shorten it", t.entry.Name)
		case errors.Is(err, output.ErrUnfit), errors.Is(err, folder.ErrNoPlace), errors.Is(err, errNoOriginal):
			failure = fmt.Errorf("%s: %w", t.entry.Name, err)
		case err != nil:
			return err
		}
	}
	if failure != nil {
		if err := r.fail(t, failure); err != nil {
			return err
		}
	}
	r.count(result, t.isFirst || needs(t.lacking, output.FromEmbedding, output.FromMasks, output.FromPicture), failure)
	return nil
}

func (r *running) save(ctx context.Context, t *task, result sambatch.Result) error {
	result.Name, result.Size = t.entry.Name, image.Pt(t.record.Width, t.record.Height)
	t.record.Error = ""
	if err := r.checkPlace(t); err != nil {
		return err
	}
	img := &output.Image{
		Multimask: r.Multimask, Stored: t.stored != nil,
		Result: result, Path: r.source.locate(t.entry), Objects: r.promptsFor(t.entry.Name).Wanted(),
		Split: r.splitOf(t.entry.Name), Given: r.prompts, Simplify: r.Simplify,
		Invert: r.Invert, Transforms: r.transforms, EmbeddingType: r.EmbeddingType,
		Place: t.record.UprightPlace(), InPixels: t.record.InPixels,
		FullSizeOnly: r.fullSizeOnly, ReadMask: r.readMask,
		IgnoredOrientation: func() (int, error) { return r.ignoredOrientation(t.entry) },
	}
	err := r.withOriginal(ctx, t, img, func() error { return r.folder.Save(t.record, t.lacking, img) })
	if err != nil || !r.IsTiled() {
		return err
	}
	return r.folder.RemoveTileLog(t.entry.Name)
}

// fail leaves an image's earlier results as they are.
func (r *running) fail(t *task, failure error) error {
	if len(t.record.Results) == 0 {
		t.record = &folder.Record{Image: t.entry.Name, Seen: folder.Seen{Bytes: t.entry.Bytes, Modified: t.entry.Modified}}
		r.source.claim(t.record, t.entry)
		if r.placesPrompts {
			// A merge must give this image the same features as the shards did.
			t.record.ExifIgnored = r.Options.IgnoreOrientation
			r.notePlace(t)
		}
	}
	t.record.Status, t.record.Error = folder.Failed, failure.Error()
	return r.folder.Add(t.record)
}
