// Package trace carries a listener for timed spans in a context, and writes spans for Perfetto.
package trace

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// Span is a stage's work on some images, or one operation.
type Span struct {
	Track, Name string
	Start       time.Time
	Length      time.Duration
	// Workers is how many such spans the track can have at once.
	Workers int
}

// Listener may be called from any goroutine.
type Listener func(Span)

// Kind says which spans a listener gets.
type Kind int

// Timing operations makes a GPU run them one by one, while timing stages costs nothing.
const (
	Stages Kind = iota
	Operations
)

// With adds a listener to those that the context has.
func With(ctx context.Context, kind Kind, listener Listener) context.Context {
	if earlier := From(ctx, kind); earlier != nil {
		return context.WithValue(ctx, kind, Listener(func(s Span) {
			earlier(s)
			listener(s)
		}))
	}
	return context.WithValue(ctx, kind, listener)
}

// From returns nil if nobody listens.
func From(ctx context.Context, kind Kind) Listener {
	listener, _ := ctx.Value(kind).(Listener)
	return listener
}

// Since reports a span that ends now.
func (l Listener) Since(start time.Time, track, name string, workers int) {
	if l != nil {
		l(Span{track, name, start, time.Since(start), workers})
	}
}

// Writer streams spans as Chrome's trace events, so a long trace takes no memory.
type Writer struct {
	mutex sync.Mutex
	out   io.Writer
	start time.Time
	rows  []row
	err   error
}

// row is a line in the viewer. Spans on one line must not overlap, so a track gets as many as it needs.
type row struct {
	track string
	end   time.Time
}

// NewWriter starts the file.
func NewWriter(out io.Writer) *Writer {
	w := &Writer{out: out, start: time.Now()}
	_, w.err = io.WriteString(out, `{"traceEvents": [{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "sambatch"}}`)
	return w
}

// Add is a Listener.
func (w *Writer) Add(s Span) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	i := slices.IndexFunc(w.rows, func(r row) bool { return r.track == s.Track && !r.end.After(s.Start) })
	if i < 0 {
		i, w.rows = len(w.rows), append(w.rows, row{})
		w.event(map[string]any{"ph": "M", "name": "thread_name", "pid": 1, "tid": i + 1, "args": map[string]string{"name": s.Track}})
	}
	w.rows[i] = row{s.Track, s.Start.Add(s.Length)}
	w.event(map[string]any{"ph": "X", "name": s.Name, "cat": s.Track, "pid": 1, "tid": i + 1, "ts": float64(s.Start.Sub(w.start)) / 1e3, "dur": float64(s.Length) / 1e3})
}

func (w *Writer) event(fields map[string]any) {
	text, err := json.Marshal(fields)
	if err == nil {
		_, err = fmt.Fprintf(w.out, ",\n%s", text)
	}
	if w.err == nil {
		w.err = err
	}
}

// Close ends the file, and returns the first error.
func (w *Writer) Close() error {
	if w.err == nil {
		_, w.err = io.WriteString(w.out, "]}\n")
	}
	return w.err
}
