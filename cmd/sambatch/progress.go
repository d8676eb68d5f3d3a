package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// plainInterval keeps a log readable when there are hundreds of images a second.
const plainInterval = 5 * time.Second

// stageInterval is how often the bar is drawn within an image.
const stageInterval = 250 * time.Millisecond

// progress is a bar on a terminal, and plain lines elsewhere. Drawing is best effort.
type progress struct {
	out         io.Writer
	bar         *progressbar.ProgressBar
	unit        string
	unitSize    float64
	first       int64 // what was done before this process started
	total       int64
	start, said time.Time
	// stages holds how many percent each has done of the images that it is working on.
	stages map[string]int
}

func startProgress(out io.Writer, unit string, unitSize float64, done, total int64) *progress {
	p := &progress{out: out, unit: unit, unitSize: unitSize, first: done, total: total, start: time.Now()}
	p.said = p.start
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionClearOnFinish(),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetDescription(p.status(done)),
			progressbar.OptionSetRenderBlankState(true),
		)
	}
	return p
}

// status takes the rate over the whole run, because a batch's results come all at once.
func (p *progress) status(done int64) string {
	text := fmt.Sprintf("%.0f/%.0f %s", float64(done)/p.unitSize, float64(p.total)/p.unitSize, p.unit)
	if done < p.total && len(p.stages) > 0 {
		var parts []string
		for _, stage := range slices.Backward(slices.Sorted(maps.Keys(p.stages))) { // the encoder before the decoder
			parts = append(parts, fmt.Sprintf("%s %d%%", stage, p.stages[stage]))
		}
		text += " (" + strings.Join(parts, ", ") + ")"
	}
	if done <= p.first {
		return text
	}
	rate := float64(done-p.first) / time.Since(p.start).Seconds()
	left := time.Duration(float64(p.total-done) / rate * float64(time.Second))
	return fmt.Sprintf("%s, %.2f %s/s, %s left", text, rate/p.unitSize, p.unit, left.Round(time.Second))
}

func (p *progress) set(done int64) {
	switch {
	case p.bar != nil && p.total > 1000 && time.Since(p.said) < 100*time.Millisecond:
		// The library's own throttle would let the text through and hold the bar back.
	case p.bar != nil:
		p.said = time.Now()
		p.bar.Describe(p.status(done))
		_ = p.bar.Set64(done)
	case time.Since(p.said) >= plainInterval || done == p.total:
		p.said = time.Now()
		fmt.Fprintln(p.out, p.status(done))
	}
}

// setStage shows that a slow image is getting on. It stays silent while images end often enough by themselves.
func (p *progress) setStage(done int64, stage string, percent int) {
	if p.stages == nil {
		p.stages = map[string]int{}
	}
	p.stages[stage] = percent
	if percent >= 100 {
		delete(p.stages, stage)
	}
	if done < p.total && time.Since(p.said) >= stageInterval {
		p.set(done)
	}
}

// printable keeps a file's name from moving the cursor or faking a line.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, line)
}

func (p *progress) finish() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// downloadProgress shows nothing unless there is a download.
type downloadProgress struct {
	out      io.Writer
	model    string
	progress *progress
}

func (d *downloadProgress) update(done, total int64) {
	if d.progress == nil {
		fmt.Fprintf(d.out, "downloading %s\n", d.model)
		d.progress = startProgress(d.out, "MiB", 1<<20, done, total)
	}
	d.progress.set(done)
}

func (d *downloadProgress) finish() {
	if d.progress != nil {
		d.progress.finish()
	}
}
