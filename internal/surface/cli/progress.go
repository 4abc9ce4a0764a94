package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	// progressDelay keeps quick work from flashing a bar.
	progressDelay = 300 * time.Millisecond
	// progressLineEvery spaces the lines that stand in for a bar outside a terminal.
	progressLineEvery = 3 * time.Second
)

// progressBars shows one task at a time.
type progressBars struct {
	out *os.File

	mu    sync.Mutex
	task  string
	since time.Time // when the task began, or its last line was printed
	bar   *progressbar.ProgressBar
}

// update is a [memory.Progress].
func (p *progressBars) update(task string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if task != p.task {
		p.clear()
		p.task, p.since = task, time.Now()
	}
	switch {
	case term.IsTerminal(int(p.out.Fd())):
		p.draw(done, total)
	case time.Since(p.since) < progressLineEvery:
	case total > 0:
		p.since = time.Now()
		fmt.Fprintf(p.out, "%s: %d%%\n", printable(task), 100*done/total)
	default:
		p.since = time.Now()
		fmt.Fprintf(p.out, "%s: %d\n", printable(task), done)
	}
	if total > 0 && done >= total {
		p.clear()
	}
}

// A bar that cannot be drawn is no reason to stop the work, so its errors are dropped.
func (p *progressBars) draw(done, total int64) {
	if time.Since(p.since) < progressDelay {
		return
	}
	if total <= 0 {
		total = -1 // a spinner
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(printable(p.task)),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetWidth(24))
	}
	if total > 0 && total != p.bar.GetMax64() {
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(done)
}

func (p *progressBars) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
	p.task, p.bar = "", nil
}

// finish takes any bar off the screen.
func (p *progressBars) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}
