package claims_test

import (
	"testing"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/memory"
)

var relations = []string{"nothing", "nothing", "replaces", "fulfils", "restates", "retracts", "hides"} // a doubt keeps both

// judge says what a message does to the turn before it. With no traits, no weights take part.
func judge(first, second memory.Message) string {
	var prepared []claims.Prepared
	var before []memory.Episode
	for i, m := range []memory.Message{first, second} {
		m.Time = monday
		m, r := readertest.Read(m)
		c, key := claims.Of(reader.Turn{Message: m, Before: before}, r)[0], memory.Key(i+1)
		prepared, before = append(prepared, claims.Prepare(&c.Claim, key, m.Speaker, nil)), []memory.Episode{{Key: key, Message: m}}
	}
	return relations[claims.Judge(&prepared[0], &prepared[1], 0).Relation]
}

func TestWhatReplacesWhat(t *testing.T) {
	const (
		tartu = "{{home: I live in [[Tartu]]}}"
		acme  = "{{employer: I work at [[Acme]]}}"
		kiwi  = "{{allergy safety: I'm allergic to [[kiwi]]}}"
		emoji = "{{style never: never use [[emojis]]}}"
	)
	for _, c := range []struct{ why, old, later, want string }{
		{"one home at a time", tartu, "{{home: I live in [[Ghent]]}}", "replaces"},
		{"an end", acme, "{{employer ends: I quit [[Acme]]}}", "replaces"},
		{"the end of something else", acme, "{{hobby ends: I quit [[chess]]}}", "nothing"},
		{"a denial", "{{taste: I like [[fennel]]}}", "{{taste not: I can't stand [[fennel]]}}", "replaces"},
		{"the denial of another value", tartu, "{{home not: I don't live in [[Ghent]]}}", "nothing"},
		{"hobbies add up", "{{hobby: I play [[oboe]]}}", "{{hobby: I play [[chess]]}}", "nothing"},
		{"one more", acme, "{{employer adds: I also work at [[Initech]]}}", "nothing"},
		{"another attribute", tartu, "{{origin: I'm from [[Ghent]]}}", "nothing"},

		{"another person", tartu, "{{home: my ((sister)) lives in [[Riga]]}}", "nothing"},
		{"the same person", "{{home: my ((sister Ilse)) lives in [[Riga]]}}", "{{home: ((Ilse)) lives in [[Oslo]]}}", "replaces"},
		{"two relatives", "{{home: my ((sister)) lives in [[Riga]]}}", "{{home: my ((brother)) lives in [[Oslo]]}}", "nothing"},
		{"two unknown people", "{{home: ((she)) lives in [[Riga]]}}", "{{home: ((she)) lives in [[Oslo]]}}", "nothing"},
		{"another person's end", acme, "{{employer ends: my ((brother)) quit [[Acme]]}}", "nothing"},
		{"another person's dislike", "{{taste: I like [[fennel]]}}", "{{taste not: my ((son)) can't stand [[fennel]]}}", "nothing"},

		{"old history", tartu, "{{home past: I lived in [[Lyon]] as a student}}", "nothing"},
		{"history stays true", "{{home past: I lived in [[Lyon]] as a student}}", tartu, "nothing"},
		{"a plan with no date", tartu, "{{home planned: we're going to move to [[Oslo]]}}", "nothing"},
		{"a plan with a date", tartu, "{{home planned: we move to [[Oslo]] in June}}", "replaces"},
		{"a while", tartu, "{{home while: I live in [[Rome]] this week}}", "nothing"},

		{"the same words", tartu, "{{home: i live in [[tartu]]}}", "restates"},
		{"the same value", tartu, "{{home: [[Tartu]] is home}}", "restates"},
		{"the same need", kiwi, "{{allergy safety repeats: like I said, [[kiwi]] makes me ill}}", "restates"},
		{"the same need of another", kiwi, "{{allergy safety: my ((son)) is allergic to [[kiwi]]}}", "nothing"},
		{"part of a need", "{{allergy safety: I'm allergic to [[kiwi]] and [[nuts]]}}", kiwi, "nothing"},

		{"a withdrawal", emoji, "{{style ends: [[emojis]] are fine again}}", "replaces"},
		{"another rule", emoji, "{{style never: never use [[tables]]}}", "nothing"},
		{"another allergy", kiwi, "{{allergy safety changes: I'm allergic to [[nuts]] now}}", "nothing"},
		{"an allergy that ends", kiwi, "{{allergy ends: I'm no longer allergic to [[kiwi]]}}", "replaces"},
		{"another allergy that ends", kiwi, "{{allergy ends: I'm no longer allergic to [[nuts]]}}", "nothing"},
		{"another person's allergy that ends", kiwi, "{{allergy ends: my ((son)) is no longer allergic to [[kiwi]]}}", "nothing"},
		{"a taste for the allergen", kiwi, "{{taste: I love [[kiwi]]}}", "nothing"},

		{"a correction", tartu, "{{home corrects: sorry, I meant [[Tallinn]]}}", "retracts"},
		{"a joke", tartu, "{{other corrects: jk}}", "retracts"},
		{"a correction of something else", kiwi, "{{appointment corrects leans: sorry, I meant [[Tuesday]]}}", "nothing"},
		{"a request to forget", "{{address: I'm at [[12 Elm Street]]}}", "{{address forget: forget my [[address]]}}", "hides"},
		{"a request to forget that", tartu, "{{other forget: forget that}}", "hides"},
		{"a request to forget something else", kiwi, "{{address forget: forget my [[address]]}}", "nothing"},
		{"a request to forget another's", "{{address: my ((sister)) is at [[12 Elm Street]]}}", "{{address forget: forget my [[address]]}}", "nothing"},
	} {
		if got := judge(user(c.old), user(c.later)); got != c.want {
			t.Errorf("%s: %s after %s %s, want %s", c.why, c.later, c.old, got, c.want)
		}
	}
}

func TestADoubtfulCorrectionRetractsNothing(t *testing.T) {
	first, r := readertest.User("{{possession: My [[kiln]] is green.}}")
	old := claims.Prepare(&claims.Of(reader.Turn{Message: first}, r)[0].Claim, 1, "", nil)
	second, r := readertest.User("{{other corrects: Is clay costly?}}")
	r.Statements[0].Confidence = 0.1
	for _, c := range claims.Of(reader.Turn{Message: second, Before: []memory.Episode{{Key: 1, Message: first}}}, r) {
		if later := claims.Prepare(&c.Claim, 2, "", nil); claims.Judge(&old, &later, 0).Relation > claims.Doubts {
			t.Errorf("%q closes %q", c.Text, old.Text)
		}
	}
}

func TestOneSpeakerChangesOnlyWhatIsShared(t *testing.T) {
	for _, c := range []struct{ ana, ben, want string }{
		{"{{home: I live in [[Tartu]]}}", "{{home changes: I've moved to [[Ghent]]}}", "nothing"},
		{"{{home: I live in [[Tartu]]}}", "{{home: I live in [[Tartu]]}}", "nothing"},
		{"{{address: I'm at [[12 Elm Street]]}}", "{{address forget: forget my [[address]]}}", "nothing"},
		{"{{setup: the staging port is [[8080]]}}", "{{setup changes: the staging port is [[9090]]}}", "replaces"},
	} {
		ana, ben := user(c.ana), user(c.ben)
		ana.Speaker, ben.Speaker = "Ana", "Ben"
		if got := judge(ana, ben); got != c.want {
			t.Errorf("Ben's %s after Ana's %s %s, want %s", c.ben, c.ana, got, c.want)
		}
	}
}

func TestWhatFulfilsAPromise(t *testing.T) {
	promise := assistant("{{promise: I'll [[refund order 4412]]}}")
	for _, c := range []struct {
		later memory.Message
		want  string
	}{
		{assistant("{{done: I have [[refunded order 4412]]}}"), "fulfils"},
		{assistant("{{done: I have [[refunded order 5513]]}}"), "nothing"},
		{assistant("{{done: I have [[emailed the courier]]}}"), "nothing"},
		{promise, "restates"},
		{user("{{status ends: I [[refunded order 4412]]}}"), "nothing"},
	} {
		if got := judge(promise, c.later); got != c.want {
			t.Errorf("%s %s, want %s", c.later.Text, got, c.want)
		}
	}
}

func TestACrowdTurnsAReplacementIntoADoubt(t *testing.T) {
	v := claims.Verdict{Relation: claims.Replaces, Crowd: 100}
	if v.Among(100).Relation != claims.Replaces || v.Among(101).Relation != claims.Doubts {
		t.Errorf("among 100 it is %+v, and among 101 %+v", v.Among(100), v.Among(101))
	}
}
