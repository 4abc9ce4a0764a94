package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// newBrowser opens a browser on an empty store with a reader, which may be the default.
func newBrowser(t *testing.T, reader string) browser {
	chromium, cfg := findChromium(t), enginetest.Config(t)
	cfg.Reader = reader
	b := newSite(t, cfg).browse(chromium)
	b.screen(1280, 800, "light")
	return b
}

// A passage is the text of some of a page's elements.
type passage struct {
	testing.TB
	where, text string
}

// reads returns the text of all that a selector finds, which must hold each of texts.
func (b browser) reads(selector string, texts ...string) passage {
	b.Helper()
	p := passage{b, evaluate[string](b, "location.href") + " " + selector,
		evaluate[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent.replace(/\s+/g, " ")).join("\n")`, selector))}
	for _, text := range texts {
		if !strings.Contains(p.text, text) {
			b.Errorf("%s lacks %q: %.1500s", p.where, text, p.text)
		}
	}
	return p
}

func (p passage) never(texts ...string) {
	p.Helper()
	for _, text := range texts {
		if strings.Contains(p.text, text) {
			p.Errorf("%s shows %q: %.1500s", p.where, text, p.text)
		}
	}
}

// pick clicks the first link or button that a selector finds with this text, and waits for the next page.
func (b browser) pick(selector, text string) {
	b.Helper()
	if !evaluate[bool](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))?.toggleAttribute("data-picked") ?? false`, selector, text)) {
		b.Fatalf("no %s reads %q: %.1500s", selector, text, b.reads("body").text)
	}
	b.follow(chromedp.Click(chromedp.CSS("[data-picked]")))
}

// choose picks an entry of the menu "user" or "project".
func (b browser) choose(menu, entry string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS("#" + menu + " summary")))
	b.pick("#"+menu+" a", entry)
}

// back returns to a page. One that comes from the browser's cache sends no event to wait for.
func (b browser) back(page string) {
	b.Helper()
	evaluate[bool](b, "setTimeout(() => history.back()), true")
	for shown := ""; shown != "complete "+page && b.tab.Err() == nil; {
		// This fails while the page changes.
		shown, _ = chromedp.Run(b.tab, chromedp.Evaluate[string](`document.readyState + " " + document.querySelector("main").dataset.page`))
	}
}

// enter types into a field, and sends its form.
func (b browser) enter(selector, text string) {
	b.Helper()
	evaluate[bool](b, fmt.Sprintf(`document.querySelector(%q).select(), true`, selector))
	b.do(chromedp.Focus(chromedp.CSS(selector)))
	b.follow(chromedp.KeyEvent(text + kb.Enter))
}

func TestBrowserSignsInAndOut(t *testing.T) {
	b := newBrowser(t, "plain")
	b.refused.Store(true)
	enginetest.Remember(t, b.engine, memory.Message{User: "ana", ID: "m", Text: "I live in Porto."})
	b.do(chromedp.Navigate(b.url + "/"))
	b.reads("body", "Overview", "ana").never("Sign out")

	key := ok(b.engine.CreateKey(t.Context(), memory.Grant{}))(t)
	b.do(chromedp.Navigate(b.url + "/"))
	b.reads("h1", "Sign in")
	b.open("memories?text=Porto")
	b.reads("body", "Sign in").never("ana", "revoked")
	b.enter("[name=key]", `no "key"; at all`)
	b.reads("[role=alert]", "unknown or revoked")
	b.enter("[name=key]", " "+key.Secret)
	b.reads("main .list", "I live in Porto.")
	if seen := evaluate[string](b, `document.cookie + location.href + document.documentElement.outerHTML`); strings.Contains(seen, key.Secret) {
		t.Error("a script can read the key")
	}
	b.pick(".list a", "Porto")
	b.pick("button", "Pin")
	b.reads("main", "Pinned.")

	b.pick("button", "Sign out")
	b.open("memories")
	b.reads("body", "Sign in").never("Porto", "revoked")
	b.enter("[name=key]", key.Secret)
	ok(b.engine.RevokeKey(t.Context(), key.ID))(t)
	b.pick(".side nav a", "Decay")
	b.reads("body", "Sign in", "unknown or revoked").never("Porto")
}

func TestTheCookieOpensOnlyTheDashboard(t *testing.T) {
	s := newSite(t, enginetest.Config(t))
	enginetest.Remember(t, s.engine, memory.Message{User: "ana", ID: "m", Text: "I live in Porto."})
	key := s.as(memory.Grant{}).key
	var cookie *http.Cookie
	for next, want := range map[string]string{
		"/dashboard/facts?user=ana": "/dashboard/facts?user=ana", "//example.org/": "/dashboard/", `/dashboard/../\example.org`: "/dashboard/",
		"https://example.org/dashboard/ask": "/dashboard/ask",
	} {
		response := ok(http.DefaultTransport.RoundTrip(s.form("sign-in", "key", key, "next", next)))(t) //nolint:bodyclose // closed on the next line
		response.Body.Close()
		if cookie = response.Cookies()[0]; response.Header.Get("Location") != want || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
			t.Errorf("signing in for %s gives %v", next, response.Header)
		}
	}
	send := func(r *http.Request, headers ...string) reply {
		t.Helper()
		r.AddCookie(cookie)
		for i := 0; i < len(headers); i += 2 {
			r.Header.Set(headers[i], headers[i+1])
		}
		return s.send(r)
	}
	get := func(path string) *http.Request {
		return ok(http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+path, nil))(t)
	}
	send(get("/dashboard/memories")).has(http.StatusOK, "Porto")
	send(get("/facts?user=ana")).has(http.StatusUnauthorized)
	send(get("/dashboard/memories"), "Authorization", "Bearer "+s.as(memory.Grant{Tenant: "other"}).key).has(http.StatusOK).lacks("Porto")
	for _, foreign := range [][]string{{"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}} {
		for _, page := range []string{"message", "sign-in", "sign-out"} {
			send(s.form(page, "user", "ana", "id", "m", "action", "pin", "key", key), foreign...).has(http.StatusForbidden)
		}
	}
	send(get("/dashboard/message?id=m")).has(http.StatusOK, `value="pin"`)

	slow := s.as(memory.Grant{RateLimit: 0.001})
	slow.get("").has(http.StatusOK)
	slow.get("").has(http.StatusTooManyRequests, "<main", "This key may make")
}

func TestBrowserMenusAgreeWithThePage(t *testing.T) {
	b := newBrowser(t, "")
	messages := []memory.Message{{User: "ben", Text: "I live in Bergen."}}
	for project, town := range map[string]string{"ferry": "Ghent", "ledger": "Turku"} {
		messages = append(messages, memory.Message{User: "ana", Project: project, Text: "My sister " + town + "a lives in " + town + "."})
		for run := range 4 {
			for i, step := range []string{"build", "check", "ship"} {
				messages = append(messages, memory.Message{
					User: "ana", Project: project, Session: fmt.Sprint(project, run), Role: memory.RoleTool, Action: step + "_" + town, Text: "Done.",
					Time: b.clock.Now().Add(time.Duration(60*run+i-600) * time.Minute),
				})
			}
		}
	}
	enginetest.Remember(t, b.engine, messages...)
	for project, town := range map[string]string{"ferry": "Ghent", "ledger": "Turku"} {
		ok(b.engine.AssertFact(t.Context(), memory.Assertion{User: "ana", Project: project, Kind: memory.FactDecision, Text: "We host it in " + town + "."}))(t)
	}
	for _, page := range []string{"memories?text=host", "facts?kind=decision", "graph", "procedures"} {
		b.open(page)
		b.reads("#project summary", "All projects")
		b.reads("main", "Ghent", "Turku")
		b.reads("main .tag.project", "ferry", "ledger")
		b.choose("project", "ferry")
		b.reads("main", "Ghent").never("Turku")
	}
	b.pick(".tabs a", "Messages")
	b.reads("#project summary", "ferry")

	b.open("memories?show=user")
	b.choose("user", "ben")
	b.reads("#user summary", "ben")
	b.reads("main .list", "Bergen").never("Ghent")
	b.reads("main option:checked", "From the user")
	b.pick(".list a", "Bergen")
	b.choose("user", "ana")
	b.reads("main .list", "Ghent")
	b.back("message")
	b.reads("#user summary", "ben")
	b.reads("main", "Bergen").never("Ghent")
}
