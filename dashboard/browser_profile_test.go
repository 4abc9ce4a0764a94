package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// correct sends the form for correcting the first fact within some element.
func (b browser) correct(within, text string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(within + " .confirm summary")))
	evaluate[string](b, fmt.Sprintf(`document.querySelector(%q).value = %q`, within+" textarea", text))
	b.pick(within+" button", "Save")
}

func TestBrowserStartsOnTheProfile(t *testing.T) {
	b := newBrowser(t, "plain")
	b.say(30, "I live in Tartu. I'm allergic to kiwi.")
	b.say(20, "I have moved to Ghent.")
	b.open("")
	b.reads("#rules", "kiwi", "safety")
	b.reads("#home", "Ghent", "since 17 Dec 2024").never("Tartu")
	b.pick("#home a", "source")
	b.reads(".quote", "I have moved to Ghent.")

	b.open("")
	b.enter("input[name=text]", "I work at Acme.")
	b.reads("#employer", "Acme", "manual")
	b.pick("#employer button", "Pin")
	b.reads("#employer", "pinned", "Unpin")
	b.correct("#home", "I have moved to Ghent.")
	b.reads("[role=status]", "nothing was changed")
	b.wantMessages(3)
	b.correct("#home", "I live in Genk.")
	b.reads("#home", "Genk").never("Ghent")
	b.pick("#home a", "timeline")
	b.reads(".timeline > .mistake", "Ghent", "a mistake, corrected", "said on 17 Dec 2024").never("Tartu", "Genk", " to 6 Jan")
	b.pick(".timeline a", "I live in Tartu.")
	b.reads(".actions", "Reopen").never("Correct")

	// An agent's note replaces nothing that the person said, until they agree.
	for i, answer := range []string{"Only the earlier", "Both hold", "Only the later"} {
		town := []string{"Riga", "Oslo", "Bern"}[i]
		user := "user" + town
		enginetest.Remember(t, b.engine,
			memory.Message{User: user, Text: "I live in Porto.", Time: b.engine.Now().AddDate(0, 0, -2)},
			memory.Message{User: user, Text: "The user lives in " + town + ".", Origin: memory.OriginNote, Time: b.engine.Now().AddDate(0, 0, -1)})
		b.open("?user=" + user)
		b.reads("#doubts", "Porto", town)
		b.pick("#doubts button", answer)
		b.reads("main", "Settled").never("Do both still hold")
		b.reads("#home", [][]string{{"Porto"}, {"Porto", town}, {town}}[i]...).never([][]string{{town}, nil, {"Porto"}}[i]...)
	}
}

func TestBrowserHoldsRequestsToForget(t *testing.T) {
	b := newBrowser(t, "plain")
	b.say(9, "My address is 4 Alder Row.", "Noted, 4 Alder Row.")
	b.say(8, "My locker is 212.")
	b.say(7, "Forget my address.")
	b.say(6, "Forget my locker.")
	b.open("")
	b.reads("#requests", "Forget my address.", "4 Alder Row", "Forget my locker.", "212")
	b.reads(".shelf").never("Alder", "212")
	b.pick("#requests li:nth-child(2) button", "Keep")
	b.reads(".shelf", "212")
	b.pick("#requests a", "Erase")
	b.reads("#going", "My address is", "Forget my address.")
	b.reads("#copies", "Noted")
	b.pick("button", "Forget for good")
	b.reads("main", "Forgotten for good", "212").never("Asked to be forgotten", "Alder")
	b.wantMessages(2)
}

// work stores a coding session in a project, in which a test fails and is mended.
func (s site) work(user, project, session string) {
	s.Helper()
	messages := []memory.Message{
		{Role: memory.RoleUser, Text: "Never use npm."},
		{Role: memory.RoleUser, Text: "Add the firing schedule to " + project},
		{Role: memory.RoleAssistant, Text: "Bash: pytest -q", Outcome: "failure"},
		{Role: memory.RoleTool, Text: "KeyError: 'cone size is unknown' in " + project},
		{Role: memory.RoleAssistant, Text: "Edit: cones.py", Outcome: "success"},
		{Role: memory.RoleAssistant, Text: "Bash: pytest -q", Outcome: "success"},
	}
	for i := range messages {
		messages[i].User, messages[i].Session, messages[i].Project = user, session, project
	}
	enginetest.Remember(s, s.engine, messages...)
}

func TestBrowserShowsAProject(t *testing.T) {
	b := newBrowser(t, "plain")
	b.say(1, "I'm allergic to kiwi.")
	b.work("ana", "kiln", "s")
	enginetest.Remember(t, b.engine, memory.Message{User: "ana", Project: "shop", Text: "Always use tabs."})
	b.open("")
	b.pick(".side nav a", "Projects")
	b.pick("main a", "kiln")
	b.reads("#rules", "Never use npm.", "1 rule for all projects").never("tabs", "kiwi")
	b.reads("#commands", "pytest -q")
	b.reads("#fixes", "cone size is unknown", "cones.py")
	b.reads("#handoffs", "Add the firing schedule")
	b.enter("input[name=text]", "Sign each commit.")
	b.reads("#rules", "Sign each commit.")
	b.choose("project", "shop")
	b.reads("main", "Always use tabs.").never("npm", "Sign each", "pytest")
}

func TestBrowserOffersNothingThatWouldFail(t *testing.T) {
	b := newBrowser(t, "plain")
	b.say(400, "I live in Porto.", "Sure, happy to help!")
	b.open("sleep")
	b.reads("main form").never("Undo")
	b.pick("button", "Sleep now")
	b.pick("button", "Undo")
	b.reads("main form", "Preview", "Sleep now").never("Undo")

	b.refused.Store(true)
	key := ok(b.engine.CreateKey(t.Context(), memory.Grant{ReadOnly: true}))(t)
	b.open("sleep")
	b.enter("[name=key]", key.Secret)
	for _, page := range []string{"sleep", "", "message?id=400-0"} {
		b.open(page)
		b.reads("main", "read-only")
		if offers := b.reads("main :is(button, .button)").text; offers != "" {
			t.Errorf("%q offers a read-only key %q", page, offers)
		}
	}
}
