package engine_test

import (
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

const oneDay = 24 * time.Hour

// A talk is user u's store, whose messages are read as they are marked, so that no weights take part.
// Its clock starts on Monday 3 March 2025.
type talk struct {
	*engine.Engine
	t      *testing.T
	clock  *enginetest.Clock
	script readertest.Script
}

func newTalk(t *testing.T) *talk {
	k := &talk{t: t, clock: enginetest.NewClock(time.Date(2025, time.March, 3, 9, 0, 0, 0, time.UTC))}
	cfg := enginetest.Config(t)
	cfg.Clock = k.clock.Now
	k.Engine = enginetest.Open(t, cfg)
	k.ReadWith(&k.script)
	return k
}

// scripted opens a store whose reader knows these marked texts, and returns them without their marks.
func scripted(t *testing.T, marked ...string) (*engine.Engine, []string) {
	e, script := enginetest.New(t), &readertest.Script{}
	e.ReadWith(script)
	var texts []string
	for _, text := range marked {
		texts = append(texts, script.Learn(text))
	}
	return e, texts
}

// tell stores a marked message a minute after the last.
func (k *talk) tell(m memory.Message) {
	k.t.Helper()
	k.clock.Advance(time.Minute)
	m.User, m.Text = "u", k.script.Learn(m.Text)
	enginetest.Remember(k.t, k.Engine, m)
}

// say tells turns of session s. "A " starts the assistant's.
func (k *talk) say(turns ...string) {
	k.t.Helper()
	for _, turn := range turns {
		m := memory.Message{Session: "s", Text: turn}
		if text, found := strings.CutPrefix(turn, "A "); found {
			m.Role, m.Text = memory.RoleAssistant, text
		}
		k.tell(m)
	}
}

// want checks the value and status of each fact, oldest first, and returns the facts.
func (k *talk) want(q memory.FactQuery, want string) []memory.Fact {
	k.t.Helper()
	facts := factsOf(k.t, k.Engine, q)
	var got []string
	for _, f := range facts {
		got = append(got, f.Value+" "+string(f.Status))
	}
	if strings.Join(got, ", ") != want {
		k.t.Fatalf("facts for %+v are %q, want %q", q, got, want)
	}
	return facts
}

func (k *talk) wantLine(q memory.Query, sentence, want string) {
	k.t.Helper()
	wantLine(k.t, blockFor(k.t, k.Engine, q), sentence, want)
}

var (
	holding, everSaid = memory.FactQuery{}, memory.FactQuery{History: true}
	offTopic          = memory.Query{Text: "Peruvian geography"}
)

const (
	inTartu  = "{{home: I live in [[Tartu]].}}"
	noEmojis = "{{style never: Lay off the [[emojis]].}}"
	onElm    = "{{address: My address is [[12 Elm Street]].}}"
	forgetIt = "{{address forget: Forget my [[address]].}}"
)

func TestAFactSaysWhoWhatAndWhich(t *testing.T) {
	k := newTalk(t)
	k.say("ugh, long day. {{employer: i work at [[acme]]}} btw", "{{occupation: My ((cousin Ilse)) is a [[midwife]].}}", "{{allergy safety: My ((son)) has a [[nut allergy]].}}")
	k.tell(memory.Message{Speaker: "Ana", Text: inTartu})
	var got []string
	for _, f := range factsOf(t, k.Engine, holding) {
		got = append(got, fmt.Sprintf("%s|%s|%s|%s|%s", f.Subject, f.About, f.Attribute, f.Value, f.Text))
	}
	if want := []string{
		"user|user|employer|acme|i work at acme btw",
		"user|cousin Ilse|occupation|midwife|My cousin Ilse is a midwife.",
		"user|son|allergy|nut allergy|My son has a nut allergy.",
		"Ana|Ana|home|Tartu|I live in Tartu.",
	}; !slices.Equal(got, want) {
		t.Errorf("facts are %q, want %q", got, want)
	}
	k.wantLine(offTopic, "nut allergy", "current")
	k.wantLine(offTopic, "midwife", "absent")
}

func TestWhatHoldsForATimeExpires(t *testing.T) {
	for _, c := range []struct {
		said, value  string
		still, ended time.Duration
	}{
		{"{{diet diet while: No [[dairy]] until Friday.}}", "dairy", 4 * oneDay, 5 * oneDay},
		{"{{diet diet while: No [[dairy]] for now.}}", "dairy", 7 * oneDay, 30 * oneDay},
		{"{{style always chat: For this chat, answer in [[French]].}}", "French", time.Hour, oneDay},
	} {
		t.Run(c.said, func(t *testing.T) {
			k := newTalk(t)
			k.say(c.said)
			still, ended := k.Now().Add(c.still), k.Now().Add(c.ended)
			check := func() {
				t.Helper()
				if f := k.want(memory.FactQuery{AsOf: still}, c.value+" current")[0]; !f.ValidTo.After(still) || f.ValidTo.After(ended) {
					t.Errorf("it is valid to %v", f.ValidTo)
				}
				k.want(memory.FactQuery{AsOf: ended}, "")
				k.wantLine(memory.Query{Text: offTopic.Text, AsOf: still}, c.value, "current")
				k.wantLine(memory.Query{Text: offTopic.Text, AsOf: ended}, c.value, "absent")
				k.wantLine(memory.Query{Text: offTopic.Text, Now: ended}, c.value, "absent")
			}
			check()
			k.wantLine(offTopic, c.value, "current")
			if n := userStats(t, k.Engine, "u").Facts; n != 1 {
				t.Errorf("stats count %d facts", n)
			}

			k.clock.Advance(c.ended)
			check()
			k.want(holding, "")
			k.want(everSaid, c.value+" expired")
			k.wantLine(offTopic, c.value, "absent")
			k.wantLine(memory.Query{Text: c.value}, c.value, "outdated")
			if n := userStats(t, k.Engine, "u").Facts; n != 0 {
				t.Errorf("stats count %d facts after the expiry", n)
			}
		})
	}
}

func TestARuleForThisChatStaysOutOfOthers(t *testing.T) {
	k := newTalk(t)
	k.say("{{style always chat: For this chat, answer in [[French]].}}")
	k.wantLine(memory.Query{Text: offTopic.Text, Session: "s"}, "French", "current")
	k.wantLine(memory.Query{Text: offTopic.Text, Session: "another"}, "French", "absent")
}

func TestARuleComesBackAfterAPause(t *testing.T) {
	k := newTalk(t)
	k.say(noEmojis, "{{style ends chat: For this chat [[emojis]] are fine.}}")
	k.wantLine(offTopic, "Lay off", "absent")
	k.wantLine(memory.Query{Text: offTopic.Text, Session: "another"}, "Lay off", "current")
	k.clock.Advance(oneDay)
	k.wantLine(offTopic, "Lay off", "current")
}

func TestNothingChangesUntilItIsDue(t *testing.T) {
	june := time.Date(2025, time.June, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		said  memory.Message
		later string
	}{
		"a plan":                 {memory.Message{Text: "{{home planned: We move to [[Oslo]] in June.}}"}, "replaced"},
		"a plan with no date":    {memory.Message{Text: "{{home planned: We are going to move to [[Oslo]].}}"}, "current"},
		"old history":            {memory.Message{Text: "{{home past: I lived in [[Oslo]] as a student.}}"}, "current"},
		"a change dated ahead":   {memory.Message{Text: "{{home changes: I have moved to [[Oslo]].}}", Time: june}, "replaced"},
		"a correction so dated":  {memory.Message{Text: "{{home corrects: Sorry, I meant [[Oslo]].}}", Time: june}, "retracted"},
		"a request to forget so": {memory.Message{Text: "{{home forget: Forget [[Tartu]].}}", Time: june}, "hidden"},
	} {
		t.Run(name, func(t *testing.T) {
			k := newTalk(t)
			k.tell(memory.Message{Text: inTartu})
			k.tell(c.said)
			wantStatus := func(q memory.FactQuery, want string) {
				t.Helper()
				if f := factsOf(t, k.Engine, q)[0]; f.Value != "Tartu" || string(f.Status) != want {
					t.Errorf("for %+v, %s is %s, want %s", q, f.Value, f.Status, want)
				}
			}
			wantStatus(everSaid, "current")
			wantStatus(memory.FactQuery{History: true, AsOf: june.Add(oneDay)}, c.later)
			if c.later != "hidden" { // to withhold too early does no harm
				k.wantLine(memory.Query{Text: "where do I live?"}, "I live in Tartu.", "current")
			}
			k.clock.Advance(100 * oneDay)
			wantStatus(everSaid, c.later)
		})
	}
}

func TestAPlannedRuleWaitsForItsDay(t *testing.T) {
	k := newTalk(t)
	k.say("{{diet diet planned: I go [[vegan]] in June.}}")
	k.wantLine(offTopic, "vegan", "absent")
	k.clock.Advance(100 * oneDay)
	k.wantLine(offTopic, "vegan", "current")
}

func TestARestatementAddsASource(t *testing.T) {
	for _, c := range [][2]string{
		{inTartu, "{{home: [[Tartu]] is home.}}"},
		{"{{allergy safety: I'm allergic to [[kiwi]].}}", "{{allergy safety repeats: Like I said, [[kiwi]] makes me ill.}}"},
		{noEmojis, "{{style never repeats: lay off the [[emojis]]!}}"},
	} {
		k := newTalk(t)
		k.say(c[0])
		first := factsOf(t, k.Engine, holding)[0]
		k.say(c[1])
		if f := k.want(everSaid, first.Value+" current")[0]; f.ID != first.ID || len(f.Sources) != 2 || f.Kind != first.Kind || !f.ValidFrom.Equal(first.ValidFrom) {
			t.Errorf("%+v became %+v", first, f)
		}
	}
}

func TestAWithdrawalEndsOnlyItsRule(t *testing.T) {
	k := newTalk(t)
	k.say(noEmojis, "{{style never: Lay off the [[tables]].}}", "{{style ends: [[Emojis]] are fine again.}}")
	k.want(memory.FactQuery{Kind: memory.FactRule, History: true}, "emojis replaced, tables current")
	k.wantLine(offTopic, "mojis", "absent")
	k.wantLine(offTopic, "tables", "current")
}

func TestACorrectionRetracts(t *testing.T) {
	const toGhent = "{{home changes: I have moved to [[Ghent]].}}"
	for _, c := range []struct {
		turns []string
		want  string
	}{
		{[]string{inTartu, "A Nice town.", "{{home corrects leans: Sorry, I meant [[Tallinn]].}}"}, "Tartu retracted, Tallinn current"},
		{[]string{inTartu, toGhent, "{{other corrects: jk}}"}, "Tartu current, Ghent retracted"},
		{[]string{inTartu, toGhent, "{{home corrects leans: Sorry, I meant [[Bruges]].}}"}, "Tartu replaced, Ghent retracted, Bruges current"},
		{[]string{inTartu, "I could eat a horse.", "{{other corrects: jk}}"}, "Tartu current"},
	} {
		t.Run(c.want, func(t *testing.T) {
			k := newTalk(t)
			k.say(c.turns...)
			for _, f := range k.want(everSaid, c.want) {
				if f.Status != memory.FactCurrent {
					k.wantLine(memory.Query{Text: f.Text}, f.Text, "outdated")
				}
			}
		})
	}
}

func TestWhateverIsOutdatedCanBeListedAndReopened(t *testing.T) {
	for _, c := range []struct {
		status       memory.FactStatus
		shown, value string
		turns        []string
	}{
		{memory.FactReplaced, "outdated", "Tartu", []string{inTartu, "{{home: I live in [[Ghent]].}}"}},
		{memory.FactRetracted, "outdated", "Tartu", []string{inTartu, "{{other corrects: jk}}"}},
		{memory.FactExpired, "outdated", "dairy", []string{"{{diet diet while: No [[dairy]] until Friday.}}"}},
		{memory.FactHidden, "absent", "12 Elm Street", []string{onElm, forgetIt}},
	} {
		t.Run(string(c.status), func(t *testing.T) {
			k := newTalk(t)
			k.say(c.turns...)
			k.clock.Advance(30 * oneDay)
			k.wantLine(memory.Query{Text: c.value}, c.value, c.shown)
			closed := k.want(memory.FactQuery{Status: c.status}, c.value+" "+string(c.status))[0]
			if f := onFact(t, k.RestoreFact, closed); f.Status != memory.FactCurrent || !f.ValidTo.IsZero() {
				t.Errorf("reopened, it is %+v", f)
			}
			k.wantLine(memory.Query{Text: c.value}, c.value, "current")
			k.want(memory.FactQuery{Status: c.status}, "")
		})
	}
}

func TestAReopenedFactCanBeReplacedAgain(t *testing.T) {
	k := newTalk(t)
	k.say(inTartu, "{{home: I live in [[Ghent]].}}")
	k.clock.Advance(time.Hour)
	onFact(t, k.RestoreFact, k.want(everSaid, "Tartu replaced, Ghent current")[0])
	k.say("{{home ends: I have left [[Tartu]].}}")
	k.want(everSaid, "Tartu replaced, Ghent current, Tartu current")
}

func TestACommitmentClosesOnlyByItsDeed(t *testing.T) {
	k, commitments := newTalk(t), memory.FactQuery{Kind: memory.FactCommitment}
	k.say("A {{promise: I will [[refund order 4412]].}}")
	for _, turn := range []string{
		"Thanks, so order 4412 is refunded?", "{{status ends: I have [[refunded order 4412]] myself.}}", "A The refund of order 4412 takes a while.",
		"A {{done: I have [[refunded order 5513]].}}", "A {{done: I have [[emailed the courier]].}}", "A {{promise: I will [[refund order 4412]].}}",
	} {
		k.say(turn)
		k.want(memory.FactQuery{Status: memory.FactOpen}, "refund order 4412 open")
	}
	k.clock.Advance(time.Hour)
	before := k.Now()
	k.say("A {{done: I have [[refunded order 4412]].}}")
	k.want(memory.FactQuery{Status: memory.FactOpen}, "")
	if f := factsOf(t, k.Engine, commitments)[0]; f.Status != memory.FactDone || len(f.Sources) != 3 {
		t.Errorf("the promise is %+v", f)
	}
	k.want(memory.FactQuery{Status: memory.FactOpen, AsOf: before}, "refund order 4412 open")
}

// recalled returns, by name, each way in which a memory comes back that was not asked for by its id.
func (k *talk) recalled(project string, then time.Time) map[string]string {
	t, ctx := k.t, k.t.Context()
	all := map[string]any{"summaries": must(k.Summaries(ctx, memory.Owner{User: "u"}))(t)}
	for _, s := range all["summaries"].(memory.Page[memory.Summary]).Items {
		all["summary"] = fmt.Sprint(all["summary"], must(k.Summary(ctx, memory.Item{User: "u", ID: s.ID}))(t))
	}
	for name, q := range map[string]memory.Query{
		"block": {}, "block as of then": {AsOf: then}, "block in the session": {Session: "s"}, "block without facts": {Without: []memory.Signal{memory.SignalFacts}},
	} {
		q.User, q.Text, q.Project, q.MaxChars = "u", "which street address is the parcel for?", project, 8000
		all[name] = enginetest.Ask(t, k.Engine, q)
	}
	all["selection"] = must(k.Select(ctx, memory.Selection{Query: memory.Query{User: "u", Text: "parcel street address", Project: project}}))(t)
	for name, s := range map[string]memory.Search{
		"search": {Text: "street address"}, "search for all": {}, "search by pattern": {Pattern: "Elm"}, "search in the archive": {Pattern: "Elm", Archive: true},
	} {
		s.User, s.Project, s.Limit = "u", project, 100
		found := must(k.Search(ctx, s))(t)
		if all[name] = found; s.Pattern != "" && found.Total > 0 {
			all[name] = "a match for Elm"
		}
	}
	texts := map[string]string{}
	for name, v := range all {
		texts[name] = string(must(json.Marshal(v))(t))
	}
	return texts
}

func TestARequestToForgetHidesAtOnce(t *testing.T) {
	leak := regexp.MustCompile(`(?i)(\b|\\n)(elm|oak)\b|"text":""`) // a random id may hold these letters too
	for name, c := range map[string]struct {
		project string
		slept   bool
	}{"awake": {}, "slept": {slept: true}, "said in a project": {project: "shop", slept: true}} {
		t.Run(name, func(t *testing.T) {
			k := newTalk(t)
			turns := []string{
				"{{address: My address is [[3 Oak Lane]].}}", "The parcel is late. " + onElm, "Is the parcel for 12 Elm Street on its way?",
				"{{conduct always: Always send my parcels to [[12 Elm Street]].}}", "{{allergy safety: I'm allergic to [[kiwi]].}}",
			}
			for i := range 12 {
				turns = append(turns, fmt.Sprintf("The parcel for 12 Elm Street missed van %d.", i))
			}
			for _, turn := range turns {
				k.tell(memory.Message{Session: "s", Project: c.project, Text: turn})
			}
			if c.slept {
				sleepLongAfter(t, k.Engine)
			}
			must(k.Fold(t.Context(), memory.SessionRef{User: "u", Session: "s"}))(t)
			then := k.Now()
			for way, text := range k.recalled(c.project, then) {
				if !strings.Contains(text, "Elm") {
					t.Errorf("even before the request, the %s lacks the address: %s", way, text)
				}
			}

			k.say(forgetIt, "A I will not mention 12 Elm Street again.")
			check := func() {
				t.Helper()
				for way, text := range k.recalled(c.project, then) {
					if leak.MatchString(text) {
						t.Errorf("the %s has the address, or an empty memory: %s", way, text)
					}
				}
				q := memory.Query{Text: "is the parcel late?", Project: c.project}
				k.wantLine(q, "The parcel is late.", "current")
				k.wantLine(q, "kiwi", "current")
			}
			check()
			sleepLongAfter(t, k.Engine)
			check()

			hidden := memory.FactQuery{Status: memory.FactHidden, Project: c.project}
			for _, f := range k.want(hidden, "3 Oak Lane hidden, 12 Elm Street hidden") {
				must(k.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{f.ID}}))(t)
			}
			k.want(hidden, "")
		})
	}
}

func TestWhatIsToBeForgottenLeavesTheProfileAndTheRules(t *testing.T) {
	k := newTalk(t)
	k.say(inTartu, "{{hobby: I row for [[Tartu Rowers]].}}", "{{allergy safety: I'm allergic to [[kiwi]].}}", "{{name: I'm [[Ana]].}}")
	k.clock.Advance(oneDay)
	then := k.Now()
	k.clock.Advance(oneDay)
	k.say("{{home forget: Forget [[Tartu]].}}", "{{allergy forget: Forget the [[kiwi]] allergy.}}")
	k.wantProfile("name: Ana")
	for _, hidden := range []string{"Tartu", "kiwi"} {
		k.wantLine(memory.Query{Text: "who am I?", Profile: true, AsOf: then}, hidden, "absent")
	}
}

func TestAForgottenSentenceLeavesAMessageThatBeginsWithOurBlock(t *testing.T) {
	k := newTalk(t)
	const block = "<memory>\n# Recalled, newest first\n2025-03-03 Mon\n- user: I live in Tartu.\n</memory>"
	k.say(onElm, html.EscapeString(block)+"\nThe parcel is for 12 Elm Street. The parcel is late. Is 12 Elm Street hard to find?", forgetIt)
	q := memory.Query{Text: "is the parcel late?"}
	k.wantLine(q, "Elm", "absent")
	k.wantLine(q, "The parcel is late.", "current")
}

func TestARequestToForgetSparesOtherAttributes(t *testing.T) {
	k := newTalk(t)
	k.say(inTartu, "{{address ends: I have left Tartu for [[12 Elm Street, Old Tartu]].}}", forgetIt)
	k.want(everSaid, "Tartu replaced, 12 Elm Street, Old Tartu hidden")
}

func TestWhatIsToldAgainAfterARequestToForgetIsKept(t *testing.T) {
	k := newTalk(t)
	k.say(onElm, forgetIt)
	k.clock.Advance(oneDay)
	k.say(onElm)
	k.want(everSaid, "12 Elm Street hidden, 12 Elm Street current")
	k.wantLine(memory.Query{Text: "my address"}, "Elm", "current")
}

func TestOurBlockInAnyWrappingIsNobodysFact(t *testing.T) {
	const said = "Hello. I live in Tartu. I'm allergic to kiwi, and I drive a Saab. Bye."
	e := openPlain(t, enginetest.Config(t))
	enginetest.Remember(t, e, stated(1, said))
	block := blockFor(t, e, memory.Query{Text: "Where do I live, and what do I drive?"})
	wantLine(t, block, "I live in Tartu.", "current")
	bare := strings.TrimSuffix(strings.TrimPrefix(block, "<memory>\n"), "\n</memory>")
	for name, wrapped := range map[string]string{
		"as it is":     block,
		"in a tag":     "<system-reminder>\n" + block + "\n</system-reminder>",
		"without tags": bare,
		"with CRLF":    strings.ReplaceAll(bare, "\n", "\r\n"),
		"indented":     "    " + strings.ReplaceAll(bare, "\n", "\n    "),
		"quoted":       "> " + strings.ReplaceAll(bare, "\n", "\n> "),
		"on one line":  strings.ReplaceAll(bare, "\n", " "),
		"as JSON":      string(must(json.Marshal(block))(t)),
		"as HTML":      html.EscapeString(block),
	} {
		enginetest.Remember(t, e, memory.Message{User: name, Text: "Look.\n" + wrapped + "\n\nI play the oboe."})
		if facts := must(e.Facts(t.Context(), memory.FactQuery{User: name, History: true}))(t).Items; len(facts) != 1 || facts[0].Value != "oboe" {
			t.Errorf("%s: facts are %+v", name, facts)
		}
	}
}
