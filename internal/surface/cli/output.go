package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// print writes v as JSON if --json was given, and otherwise calls show.
func (a *app) print(v any, show func()) error {
	a.bars.finish()
	if !a.json {
		show()
		return nil
	}
	var b strings.Builder
	encoder := wire.NewEncoder(&b)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := fmt.Fprint(a.stdout, printable(b.String()))
	return err
}

// say prints a line of the result.
func (a *app) say(format string, args ...any) {
	_, err := fmt.Fprintln(a.stdout, printable(fmt.Sprintf(format, args...)))
	a.unwritten = cmp.Or(a.unwritten, err)
}

// note prints a line that is not part of the result.
func (a *app) note(format string, args ...any) {
	a.bars.finish()
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...)))
}

// table prints rows in aligned columns, each row on one line.
func (a *app) table(rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := each.Map(row, func(cell string) string { return printable(strings.Join(strings.Fields(cell), " ")) })
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a builder cannot fail
	if aligned.Len() > 0 {
		a.say("%s", strings.TrimSuffix(aligned.String(), "\n"))
	}
}

// pageTable returns what shows a page as a table. empty, unless blank, is noted in place of an empty one.
func pageTable[T any](a *app, empty string, row func(T) []string) func(memory.Page[T]) {
	return func(page memory.Page[T]) {
		if len(page.Items) == 0 && empty != "" {
			a.note("%s", empty)
		}
		a.table(each.Map(page.Items, row))
		a.noteNext(page.Next)
	}
}

func (a *app) noteDegraded(sources []string) {
	if len(sources) > 0 {
		a.note("warning: degraded: %s", strings.Join(sources, ", "))
	}
}

// printable escapes the characters that could steer a terminal. The escapes are JSON's.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func minute(t time.Time) string { return t.Format("2006-01-02 15:04") }

// count writes n with its noun, which takes an s unless n is 1.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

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
