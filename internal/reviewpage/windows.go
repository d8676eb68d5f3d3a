package reviewpage

import (
	"cmp"
	"context"
	"time"

	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/review"
)

// An open image holds a share of the plan's room for pixels, so it is closed when nobody has looked at it for this long.
const windowsKept = 20 * time.Second

// openImage is the one tiled image that stays open, since any file but a TIFF is decoded whole to open it.
type openImage struct {
	// turn is held by whoever uses the fields below. It is a channel, so that a client who leaves stops waiting.
	turn    chan struct{}
	key     string
	windows imageio.Windows
	release func()
	idle    *time.Timer
}

func newOpenImage() *openImage {
	o := &openImage{turn: make(chan struct{}, 1)}
	o.idle = time.AfterFunc(windowsKept, o.closeInTurn)
	return o
}

func (o *openImage) close() {
	if o.windows != nil {
		_ = o.windows.Close() // it was only read
		o.release()
	}
	o.key, o.windows = "", nil
}

func (o *openImage) closeInTurn() {
	o.turn <- struct{}{}
	o.close()
	<-o.turn
}

func (p *Page) withWindows(ctx context.Context, source review.Source, use func(imageio.Windows) error) error {
	o := p.open
	select {
	case o.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-o.turn }()
	defer o.idle.Reset(windowsKept)

	if o.key != keyOf(source) {
		o.close()
		file, release, err := p.load(ctx, source, p.readerFor(source))
		if err != nil {
			return err
		}
		windows, err := file.Windows(ctx)
		if err != nil {
			release()
			return cmp.Or(ctx.Err(), unreadable(source, err))
		}
		o.key, o.windows, o.release = keyOf(source), windows, release
	}
	if o.windows.Size() != source.Size {
		return changed(source)
	}
	if err := use(o.windows); err != nil {
		return cmp.Or(ctx.Err(), unreadable(source, err))
	}
	return nil
}
