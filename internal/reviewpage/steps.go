package reviewpage

import (
	"context"
	"encoding/json"
	"image"
	"net/http"
	"slices"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/review"
	"github.com/sambatch/sambatch/internal/server"
)

const maxStepBytes, candidateCount = 64 << 10, 3

// step is one thing that a person does to an image. Each is saved at once, as a correction of its own.
type step struct {
	Image, Revision string
	// ID is 0 for a new object.
	ID     int
	Class  string
	Prompt output.StoredPrompt
	// Candidate counts from 1. With 0 the choice is the server's.
	Candidate int
	// Encode allows the wait for an embedding that is not there yet.
	Encode bool
}

type stepHandler func(context.Context, step) (reply, error)

func withStep(handle stepHandler) func(*http.Request) (reply, error) {
	return func(r *http.Request) (reply, error) {
		body, err := server.ReadBody(r, maxStepBytes)
		if err != nil {
			return nil, err
		}
		var s step
		if err := json.Unmarshal(body, &s); err != nil {
			return nil, server.Refuse(http.StatusBadRequest, "the body is no step of a correction: %w", err)
		}
		switch {
		case s.Candidate < 0 || s.Candidate > candidateCount:
			return nil, refuse("candidate: use 0 to %d", candidateCount)
		case len(s.Prompt.Box) != 0 && len(s.Prompt.Box) != 4, len(s.Prompt.Labels) != len(s.Prompt.Points):
			return nil, refuse("prompt: a box has four numbers, and each point has a label")
		}
		return handle(r.Context(), s)
	}
}

func (p *Page) decoderFor(s step) (decoder, error) {
	source, err := p.sourceOf(s.Image)
	return decoder{Page: p, source: source, mayEncode: s.Encode}, err
}

// candidates has the embedding ready even without a prompt, unless only a prompt can tell which tile it is.
func (p *Page) candidates(ctx context.Context, s step) (reply, error) {
	d, err := p.decoderFor(s)
	if err != nil {
		return nil, err
	}
	prompt, candidates := s.Prompt.Prompt(), []object{}
	if prompt.Box == nil && len(prompt.Points) == 0 {
		if !p.isTiled() {
			_, err = d.wholeEmbedding(ctx)
		}
		return reply{"candidates": candidates}, err
	}
	prompt.Multimask = true
	masks, err := d.masksFor(ctx, *prompt)
	if err != nil {
		return nil, err
	}
	var all image.Rectangle
	for _, m := range masks {
		candidate := &review.Object{Mask: m, Prompt: prompt}
		candidates = append(candidates, describe(candidate, thumbnailDetail))
		all = all.Union(m.Bounds()).Union(promptExtent(candidate))
	}
	for i := range candidates {
		candidates[i].Frame = cornersOf(frameAround(all, d.source.Size)) // one frame, so that their sizes can be compared
	}
	return reply{"candidates": candidates}, nil
}

// correct decodes a prompt, and saves its mask as an object's or as a new one.
func (p *Page) correct(ctx context.Context, s step) (reply, error) {
	d, err := p.decoderFor(s)
	if err != nil {
		return nil, err
	}
	prompt := s.Prompt.Prompt()
	asked := *prompt
	// A lone click could mean a part or the whole, and the model's single answer to it is poor.
	asked.Multimask = s.Candidate > 0 || prompt.Box == nil && len(prompt.Points) == 1
	masks, err := d.masksFor(ctx, asked)
	if err != nil {
		return nil, err
	}
	chosen := slices.MaxFunc(masks, byScore)
	if s.Candidate > 0 {
		chosen = masks[s.Candidate-1]
	}
	change := s.change(review.Replace)
	change.Mask, change.Prompt = &chosen, prompt
	if s.ID == 0 {
		change.Action = review.Add
	}
	return p.save(change)
}

func (s step) change(action review.Action) review.Change {
	return review.Change{Image: unescapeName(s.Image), Revision: s.Revision, Action: action, ID: s.ID, Class: s.Class}
}

// saving is for the actions that need no mask.
func (p *Page) saving(action review.Action) stepHandler {
	return func(_ context.Context, s step) (reply, error) { return p.save(s.change(action)) }
}

func (p *Page) save(change review.Change) (reply, error) {
	img, err := p.keep(p.folder.Save(change))
	if err != nil {
		return nil, err
	}
	if change.Action == review.Add {
		change.ID = img.Objects[len(img.Objects)-1].ID
	}
	return describeImage(img, change.ID), nil
}

// undo takes back the image's last step, and selects the object that this has changed.
func (p *Page) undo(_ context.Context, s step) (reply, error) {
	before, err := p.read(s.Image, "")
	if err != nil {
		return nil, err
	}
	switch {
	case s.Revision != "" && s.Revision != before.Revision:
		return nil, server.Refuse(http.StatusConflict, "%s has changed since it was shown; look at it again", before.Name)
	case len(before.Corrections) == 0:
		return nil, refuse("this image has no correction to undo")
	}
	after, err := p.keep(p.folder.Undo(before.Name, ""))
	if err != nil {
		return nil, err
	}
	for i, now := range after.Objects[:min(len(after.Objects), len(before.Objects))] {
		if was := before.Objects[i]; was.State != now.State || was.Class != now.Class || !slices.Equal(was.Mask.Counts, now.Mask.Counts) {
			return describeImage(after, now.ID), nil
		}
	}
	return describeImage(after, s.ID), nil
}
