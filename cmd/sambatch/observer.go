package main

import (
	"fmt"
	"io"
	"sync"
)

// imageProgress is a job.Observer, and hears from the model's stages too.
type imageProgress struct {
	out io.Writer

	mutex    sync.Mutex
	progress *progress // from Start until close
	done     int64
	notices  int
}

func (p *imageProgress) Start(skipped, total int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.done, p.progress = int64(skipped), startProgress(p.out, "images", 1, int64(skipped), int64(total))
}

func (p *imageProgress) Finish(failure error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if failure != nil {
		p.say("failed: " + failure.Error())
	}
	p.done++
	p.progress.set(p.done)
}

// within is a trace.Progress.
func (p *imageProgress) within(stage string, done, total int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.progress != nil {
		p.progress.setStage(p.done, stage, 100*done/max(total, 1))
	}
}

func (p *imageProgress) Warn(text string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.say("warning: " + text)
}

// Notice shows the first few, so that a thousand edited files do not bury the summary, which counts them.
func (p *imageProgress) Notice(text string) {
	const most = 20
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.notices++
	switch {
	case p.notices <= most:
		p.say(text)
	case p.notices == most+1:
		p.say("further notices are not shown")
	}
}

// say prints a line above the bar.
func (p *imageProgress) say(line string) {
	if p.progress != nil {
		p.progress.finish()
	}
	fmt.Fprintln(p.out, printable(line))
}

func (p *imageProgress) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.progress != nil {
		p.progress.finish()
	}
	p.progress = nil
}
