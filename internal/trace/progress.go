package trace

import "context"

// Progress hears how far a stage has got with the images at hand. It may be called from any goroutine, and often.
type Progress func(stage string, done, total int)

type (
	progressKey struct{}
	stageKey    struct{}
)

// WithProgress gives the context a listener for Report.
func WithProgress(ctx context.Context, listener Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, listener)
}

// Report does nothing if nobody listens.
func Report(ctx context.Context, stage string, done, total int) {
	if listener, _ := ctx.Value(progressKey{}).(Progress); listener != nil {
		listener(stage, done, total)
	}
}

// InStage names the stage that a backend's steps belong to, which the backend cannot know.
func InStage(ctx context.Context, stage string) context.Context {
	return context.WithValue(ctx, stageKey{}, stage)
}

// Step is Report for a backend. It does nothing outside InStage.
func Step(ctx context.Context, done, total int) {
	if stage, named := ctx.Value(stageKey{}).(string); named {
		Report(ctx, stage, done, total)
	}
}
