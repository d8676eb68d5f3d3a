package plan

import "cmp"

// This file decides how many prompts the decoder has room for.

const (
	// A given prompt has its own copy of the image, and so takes the room of about this many clicks of automatic masks.
	clicksPerGiven = 4
	// usualGiven is 512 tiles of 128 pixels, which is two rounds of blocks even on an H100.
	usualGiven = 16
)

// Workload is the most that any image of a job asks of the decoder and of the writers.
type Workload struct {
	// Clicks counts those of automatic masks, and Given the user's own prompts.
	Clicks, Given int
	// MaskBytes is what the masks of a tiled image are expected to take.
	MaskBytes int64
	// WriterBytes is what each writer holds beside an image's masks.
	WriterBytes int64
	// Originals says that the writers decode each image again, at full size.
	Originals bool
	// Requests is how many a server has in progress. Each may hold a picture or an embedding.
	Requests int
}

// Hint lets sambatch.Options carry a Workload without exporting it: embedded, it adds one unexported method.
type Hint struct{ workload *Workload }

func (h *Hint) hint() *Hint { return h }

// Expect notes a workload in a *sambatch.Options.
func Expect(options interface{ hint() *Hint }, w Workload) { options.hint().workload = &w }

// Expected returns the workload that Expect noted, or nil.
func Expected(options interface{ hint() *Hint }) *Workload { return options.hint().workload }

// Serves reports whether the plan is a server's, where clicks may come at any time.
func (p *Plan) Serves() bool { return p.Request.Workload != nil && p.Request.Workload.Requests > 0 }

// usefulPrompts returns the prompt batch that memory may then cut down.
func (r Request) usefulPrompts() int {
	busy := r.traits.PromptBatch * mostTeams(r.Threads, r.traits.TeamThreads)
	if r.Workload == nil || r.traits.TeamThreads > 0 {
		return busy
	}
	clicks := min(r.Workload.Clicks, busy)
	given := min(r.Workload.Given, max(busy/clicksPerGiven, usualGiven))
	return max(clicks, given, 1)
}

// roomFor returns how many prompts of each kind to reserve room for. Any kind can use the room of another.
func (r Request) roomFor(promptBatch int) Workload {
	switch {
	case r.traits.TeamThreads > 0:
		return Workload{Clicks: promptBatch} // a team's threads are busy with a single given prompt
	case r.Workload == nil:
		return Workload{Clicks: promptBatch, Given: min(promptBatch, cmp.Or(r.PromptBatch, usualGiven))}
	}
	return Workload{Clicks: min(promptBatch, r.Workload.Clicks), Given: min(promptBatch, r.Workload.Given)}
}
