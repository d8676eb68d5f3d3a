package job

import (
	"encoding/json"
	"image"
	"iter"
	"slices"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// State is what the user should know of a folder and its inputs, once every image has had its turn.
type State struct {
	// OutOfDate counts results, each one kind of one image or a combined file. Those files are in OutOfDateFiles too.
	OutOfDate      int
	OutOfDateFiles []string
	// Pruned counts the results that were removed, and Edited the files that were kept because the user changed them.
	Pruned, Edited int
	// Bands, Pages and Files count what was left out of the inputs.
	Bands, Pages, Files LeftOut
	Entries             Entries
	Corrections         CorrectionCounts
}

// LeftOut is a count, and the first input that it concerns.
type LeftOut struct {
	Count int
	First string
}

func (l *LeftOut) add(count int, name string) {
	if l.Count == 0 && count > 0 {
		l.First = name
	}
	l.Count += count
}

// combinedKinds returns those that give this job a combined file.
func (j *Job) combinedKinds() []*output.Kind {
	return slices.DeleteFunc(slices.Clone(j.kinds), func(kind *output.Kind) bool {
		return kind.Combined == "" || kind == output.Nerfstudio && j.transforms == nil
	})
}

// conclude counts what is in the folder and, but for a shard, writes the files that cover all images. If no image
// could be read, the files that are there stay.
func (j *Job) conclude(out *folder.Folder, anyReadable bool, state *State) error {
	run := j.outputRun(out)
	own, others := j.takeStock(out.Records(), run, state)
	if j.Shard.IsPart() {
		return out.Records().Err()
	}
	for _, kind := range j.combinedKinds() {
		if !anyReadable && out.HasCombined(kind) {
			continue
		}
		if err := out.SaveCombined(kind, run, own); err != nil {
			return err
		}
	}
	if err := j.saveSkipped(out, run, own); err != nil {
		return err
	}
	files, err := out.JudgeCombined(own, others, j.Prune && anyReadable)
	state.OutOfDate, state.OutOfDateFiles = state.OutOfDate+len(files), files
	return err
}

// takeStock returns the coverage of this run's images, and of all others by their --images.
func (j *Job) takeStock(
	records *folder.Records, run *output.Run, state *State,
) (own *folder.Coverage, others map[string]*folder.Coverage) {
	own, others = &folder.Coverage{Source: j.source.name, Splits: j.splitNames()}, map[string]*folder.Coverage{}
	if j.prompts != nil {
		names, _ := json.Marshal(j.prompts.ClassNames()) // a list of strings cannot fail
		own.Classes = folder.Digest(names)
	}
	state.Files = LeftOut{j.entries.LeftOut, j.entries.FirstLeftOut}
	state.Entries = j.sourceCounts()
	countOutOfDate := func(record *folder.Record) {
		for _, name := range record.OutOfDate {
			if j.owns(record) && name != output.Preview.Name {
				state.OutOfDate++
			}
		}
	}
	for index, entry := range j.entries.All() {
		name := entry.Name
		if !j.Shard.Has(name) {
			continue
		}
		record := records.Take(name)
		if record == nil {
			continue
		}
		own.Add(record)
		own.AddToSplits(record, j.splitsOf(name))
		j.countEntries(&state.Entries, record)
		run.Count(index, j.outcomeOf(record))
		state.Corrections.add(record)
		countOutOfDate(record)
		if record.IsDone() {
			state.Bands.add(record.BandsLeftOut, name)
			state.Pages.add(record.PagesLeftOut, name)
		}
	}
	for record := range records.RestOf(j.Shard) {
		countOutOfDate(record)
		if record.IsDone() {
			if others[record.Source] == nil {
				others[record.Source] = &folder.Coverage{}
			}
			others[record.Source].Add(record)
		}
	}
	return own, others
}

func (j *Job) outcomeOf(record *folder.Record) output.Outcome {
	return output.Outcome{
		Name: record.Image, Path: record.Location(), Size: image.Pt(record.Width, record.Height), Place: record.Place,
		Split: j.splitOf(record.Image), Splits: j.splitsOf(record.Image),
		Done: record.IsDone(), Error: record.Error, Saved: record.Saved,
		Worst: record.Worst, IsCorrected: record.Corrections.Applied > 0,
	}
}

func (j *Job) outputRun(out *folder.Folder) *output.Run {
	find := func(name string) output.Outcome {
		record := out.Records().Get(name)
		if record == nil {
			return output.Outcome{Name: name, Split: j.splitOf(name), Splits: j.splitsOf(name)}
		}
		return j.outcomeOf(record)
	}
	imagesWhere := func(isWanted func(name string) bool) iter.Seq[output.Outcome] {
		return func(yield func(output.Outcome) bool) {
			for name := range j.entries.Names() {
				if isWanted(name) && !yield(find(name)) {
					return
				}
			}
		}
	}
	return &output.Run{
		Splits: j.splitNames(), Simplify: j.Simplify, Folder: folder.Resolve(out.Path),
		Model: j.Model, COCOForm: j.COCOForm, Prompts: j.prompts, Transforms: j.transforms, Find: find, Read: out.Read, Notice: out.Notice,
		Multimask: out.Manifest().Masks["multimask"] == true, // a merge has no flags to say so
		Images:    imagesWhere(func(string) bool { return true }),
		ImagesIn: func(split string) iter.Seq[output.Outcome] {
			return imagesWhere(func(name string) bool { return slices.Contains(j.splitsOf(name), split) })
		},
	}
}
