package job

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/prompts"
)

func (j *Job) promptsFor(name string) *prompts.Image {
	if j.prompts == nil {
		return nil
	}
	return j.prompts.ByImage[name]
}

// request is a digest of what is asked of one image in particular, so that a change redoes only that image.
func (j *Job) request(name string) string {
	var asked []any
	for _, object := range j.promptsFor(name).Wanted() {
		asked = append(asked, object.Prompt.Points, object.Prompt.Box, object.Class, j.promptsFor(name).Size)
	}
	if _, info := j.findROI(name); info != nil {
		asked = append(asked, info.Size(), info.ModTime().UnixNano())
	}
	if asked == nil {
		return ""
	}
	text, _ := json.Marshal(asked) // the readers let no NaN through
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}

// prepare is an input's Prepare.
func (j *Job) prepare(model *sambatch.Model, input *sambatch.Input, decoded sambatch.Decoded) (err error) {
	if input.Prompts, err = j.promptsFor(input.Name).Prompts(decoded.Size); err != nil {
		return err
	}
	for i := range input.Prompts {
		input.Prompts[i].Multimask = j.Multimask
	}
	if j.ROI != "" {
		if input.Auto, err = j.insideROI(input.Name, decoded.Size); err != nil {
			return err
		}
	}
	if j.earlier != nil && (len(input.Prompts) > 0 || input.Auto != nil || j.Saves("embeddings")) {
		input.Embedding, err = j.earlier.embedding(model, input.Name, decoded)
	}
	return err
}

func (j *Job) findROI(name string) (string, os.FileInfo) {
	if j.ROI == "" {
		return "", nil
	}
	for _, candidate := range []string{name + ".png", stem(name) + ".png", name} {
		path := filepath.Join(j.ROI, filepath.FromSlash(candidate))
		if info, err := os.Stat(path); err == nil {
			return path, info
		}
	}
	return "", nil
}

// insideROI draws from a generator that depends only on the seed and the image's name.
func (j *Job) insideROI(name string, size image.Point) (*sambatch.AutoOptions, error) {
	path, info := j.findROI(name)
	if info == nil {
		return nil, fmt.Errorf("it has no mask in %s; add %s.png there", j.ROI, name)
	}
	index, err := j.indexROI(path, size)
	if err != nil {
		return nil, fmt.Errorf("its mask %s: %w", path, err)
	}
	auto := *j.Auto
	if auto.Within = index.Has; j.ROIPoints > 0 && index.Area() > 0 {
		rng := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d %s", j.Seed, name))))
		for range j.ROIPoints {
			pixel := index.Pixel(rng.Int64N(index.Area()))
			auto.Clicks = append(auto.Clicks, sambatch.Point{X: float64(pixel.X), Y: float64(pixel.Y)})
		}
	}
	return &auto, nil
}

func (j *Job) indexROI(path string, size image.Point) (*mask.Index, error) {
	file, err := j.reader().Load(path)
	if err != nil {
		return nil, err
	}
	img, err := file.Decode()
	if err != nil {
		return nil, err
	}
	defer img.Release()
	if img.Size() != size {
		return nil, fmt.Errorf("it is %d x %d, and the image %d x %d; make it the same size", img.Size().X, img.Size().Y, size.X, size.Y)
	}
	// Anything but black is inside, except for the faint noise round the edges in a JPEG.
	var black uint8
	if strings.HasPrefix(string(file.Data[:2]), "\xff\xd8") {
		black = 127
	}
	picture, starts := img.Resize(image.Rectangle{Max: size}, size), make([]int, size.X)
	var spans []mask.Span
	for y := range size.Y + 1 {
		for x, start := range starts {
			inside := y < size.Y && max(picture.Row(y)[3*x], picture.Row(y)[3*x+1], picture.Row(y)[3*x+2]) > black
			if !inside && start < y {
				spans = append(spans, mask.Span{X: x, Top: start, Bottom: y})
			}
			if !inside {
				starts[x] = y + 1
			}
		}
	}
	return mask.NewIndex(mask.FromSpans(size, spans).Spans()), nil
}

// earlierRun is the folder that --embeddings names.
type earlierRun struct {
	folder   dataset.Folder
	manifest *dataset.Manifest
	records  *dataset.Records
}

func (j *Job) openEarlier() (err error) {
	if j.Embeddings == "" {
		return nil
	}
	e := &earlierRun{folder: dataset.Folder{Path: j.Embeddings}}
	if _, err := e.folder.ReadManifest(); err != nil && filepath.Base(j.Embeddings) == "embeddings" {
		e.folder.Path = filepath.Dir(filepath.Clean(j.Embeddings))
	}
	if e.manifest, err = e.folder.ReadManifest(); err != nil {
		return fmt.Errorf("--embeddings: %w; name the --out folder of a run that saved embeddings", err)
	}
	j.earlier = e
	return nil
}

// open reads the journal, if the embeddings suit the given run.
func (e *earlierRun) open(now *dataset.Manifest) (err error) {
	if differences := e.manifest.EmbeddingDifferences(now); differences != nil {
		return fmt.Errorf("the embeddings in %s do not suit this run: %s; use the same model and flags, or leave out --embeddings", e.folder.Path, strings.Join(differences, ", "))
	}
	e.records, err = e.folder.ReadJournals(journalsOf(e.folder)...)
	return err
}

func (e *earlierRun) embedding(model *sambatch.Model, name string, decoded sambatch.Decoded) (*sambatch.Embedding, error) {
	switch record := e.records.Get(name); {
	case !record.IsDone():
		return nil, fmt.Errorf("%s has no embedding of it; run that folder's command again", e.folder.Path)
	case record.Pixels != decoded.Digest:
		return nil, fmt.Errorf("its embedding in %s was made from other pixels; run that folder's command again", e.folder.Path)
	}
	values, err := e.folder.ReadEmbedding(filesOf("embeddings", name)[0])
	if err != nil {
		return nil, err
	}
	return model.NewEmbedding(values, decoded.Size)
}
