package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var needBrowser = flag.Bool("browser", false, "fail, rather than skip, without Chromium")

// A browser is a tab of headless Chromium. A console message, a dialog or a
// request to another server fails its test.
type browser struct {
	site
	tab context.Context
	// refused is set by a test that asks for pages with an error's status, which the browser logs.
	refused *atomic.Bool
}

func findChromium(t testing.TB) string {
	if testing.Short() && !*needBrowser {
		t.Skip("a browser is too slow for -short")
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if *needBrowser {
		t.Fatal("Chromium is not on the PATH")
	}
	t.Skip("Chromium is not on the PATH; .ci/steps/browser.sh installs it")
	return ""
}

func (s site) browse(chromium string) browser {
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("force-prefers-reduced-motion", true),
	)...)
	tab, closeTab := chromedp.NewContext(ctx)
	var (
		mu       sync.Mutex
		problems []string
		refused  atomic.Bool
	)
	s.Cleanup(func() {
		closeTab()
		stopBrowser()
		stop()
		mu.Lock()
		defer mu.Unlock()
		for _, problem := range problems {
			s.Error(problem)
		}
	})
	if err := chromedp.Listen(tab, func(event any) {
		if problem := s.problemIn(event); problem != "" && (!refused.Load() || !strings.Contains(problem, "responded with a status of 4")) {
			mu.Lock()
			defer mu.Unlock()
			problems = append(problems, problem)
		}
	}); err != nil {
		s.Fatal(err)
	}
	return browser{s, tab, &refused}
}

func (s site) problemIn(event any) string {
	switch e := event.(type) {
	case *runtime.EventConsoleAPICalled:
		return fmt.Sprintf("console.%s: %s", e.Type, e.Args[0].Value)
	case *runtime.EventExceptionThrown:
		return fmt.Sprintf("exception: %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	case *log.EventEntryAdded:
		return fmt.Sprintf("%s at %s: %s", e.Entry.Level, e.Entry.URL, e.Entry.Text)
	case *page.EventJavascriptDialogOpening:
		return "a dialog opened: " + e.Message
	case *network.EventRequestWillBeSent:
		// The browser's own date field has its icon in a data: address.
		if url := e.Request.URL; !strings.HasPrefix(url, s.url+"/") && !strings.HasPrefix(url, "data:") {
			return "a request went to " + url
		}
	}
	return ""
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.tab, steps...); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b browser, script string) T {
	b.Helper()
	return ok(chromedp.Run(b.tab, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise)))(b)
}

// open goes to a page, and waits until its charts are drawn.
func (b browser) open(page string) {
	b.Helper()
	b.do(chromedp.Navigate(b.url + "/dashboard/" + page))
	b.until(`[...document.querySelectorAll(".chart")].every((box) => box.querySelector("canvas"))`)
}

func (b browser) until(condition string) {
	b.Helper()
	evaluate[bool](b, `new Promise(function check(done) { (`+condition+`) ? done(true) : requestAnimationFrame(() => check(done)) })`)
}

// follow takes steps that lead to another page, and waits for it.
func (b browser) follow(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ok(chromedp.RunResponse(b.tab, steps...))(b)
}

func (b browser) screen(width, height int64, scheme string) {
	b.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	ok(chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))(b)
}

// readTooltips shows the tooltip of the first points of every series, and returns their text.
const readTooltips = `[...document.querySelectorAll(".chart")].flatMap((box) => {
	const chart = echarts.getInstanceByDom(box);
	return chart.getOption().series.flatMap((series, seriesIndex) => (series.data ?? []).slice(0, 3).map((_, dataIndex) => {
		chart.dispatchAction({ type: "showTip", seriesIndex, dataIndex });
		return box.querySelector(".tip")?.textContent ?? "";
	}));
}).join("\n")`

func TestBrowserShowsEveryPage(t *testing.T) {
	chromium := findChromium(t)
	b := newSite(t, enginetest.Config(t)).browse(chromium)
	b.screen(360, 740, "dark")
	b.open("")
	pages := b.fill(markup)
	var tooltips string
	for _, page := range pages {
		b.open(page)
		tooltips += evaluate[string](b, readTooltips)
		if evaluate[bool](b, `document.querySelector("img[onerror]") !== null`) {
			t.Errorf("%s made an element of stored text", page)
		}
		if unnamed := evaluate[int](b, `[...document.querySelectorAll("input:not([type=hidden]), select, textarea, button, a")]
			.filter((e) => !e.ariaLabel && !e.labels?.length && !(e.matches("a, button") && e.textContent.trim())).length`); unnamed > 0 {
			t.Errorf("%s has %d controls without a name", page, unnamed)
		}
		if over := evaluate[int](b, `document.querySelectorAll("details").forEach((d) => d.open = true),
			document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
			t.Errorf("%s is %d pixels wider than a phone", page, over)
		}
	}
	if !strings.Contains(tooltips, markup) || !strings.Contains(tooltips, "Still indexed") {
		t.Errorf("the tooltips do not quote stored text as it stands: %.500s", tooltips)
	}
}

func TestBrowserWorksByKeyboard(t *testing.T) {
	chromium := findChromium(t)
	b := newSite(t, enginetest.Config(t)).browse(chromium)
	enginetest.Remember(t, b.engine, memory.Message{User: "ana", ID: "m", Text: "I live in Porto."})
	b.screen(1280, 800, "light")
	b.open("ask")
	b.follow(chromedp.KeyEvent("/Where do I live?" + kb.Enter))
	if block := evaluate[string](b, `document.querySelector(".block").textContent`); !strings.Contains(block, "I live in Porto.") {
		t.Errorf("the block is %q", block)
	}

	const colors = `getComputedStyle(document.body).color + echarts.getInstanceByDom(document.querySelector(".chart")).getOption().legend[0].textStyle.color`
	b.open("overview")
	light := evaluate[string](b, colors)
	b.do(chromedp.Focus(chromedp.CSS("#theme")), chromedp.KeyEvent(kb.Enter))
	dark := evaluate[string](b, colors)
	b.open("overview")
	if kept := evaluate[string](b, colors); dark == light || kept != dark || dark[:len(dark)/2] != dark[len(dark)/2:] {
		t.Errorf("the colours of the page and its chart went from %s to %s, and after a reload are %s", light, dark, kept)
	}

	b.open("message?id=m")
	b.follow(chromedp.Focus(chromedp.CSS("a.danger")), chromedp.KeyEvent(kb.Enter))
	b.follow(chromedp.Focus(chromedp.CSS("button.danger")), chromedp.KeyEvent(kb.Enter))
	b.get("message?user=ana&id=m").has(404)
}

func TestBrowserFollowsTheDemo(t *testing.T) {
	chromium := findChromium(t)
	b := newSite(t, enginetest.Config(t)).browse(chromium)
	b.dashboard.Hurry(50 * time.Millisecond)
	b.screen(1280, 800, "light")
	b.open("demo")
	b.follow(chromedp.Click(chromedp.CSS("button[value=start]")))
	b.until(`window.echarts?.getInstanceByDom(document.querySelector(".chart"))?.getOption()?.series[0].data.length > 1`)
	b.do(chromedp.WaitVisible(chromedp.CSS(".block")))
	b.follow(chromedp.Click(chromedp.CSS("a.primary")))
	b.follow(chromedp.Click(chromedp.CSS(`nav a[href*="overview"]`)))
	if messages := evaluate[string](b, `document.querySelector(".tile strong").textContent`); messages != "120" {
		t.Errorf("the demo's store shows %s messages", messages)
	}
	for _, page := range []string{"Decay", "Demo", "Memories", "Overview"} {
		b.pick(".side nav a", page)
		b.reads("main", "This is the demo's scratch store").never("Nothing is remembered")
	}
	b.choose("user", "u1")
	b.reads(".tile strong", "120")
	b.pick(".banner a", "Back to your own")
	b.reads("main", "Nothing is remembered")
}
