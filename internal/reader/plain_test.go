package reader_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// plainly gives each kept statement of m as "labels (about): value".
func plainly(m memory.Message) string {
	var kept []string
	for _, s := range reader.Plainly(m).Statements {
		if s.Kept() {
			labels := strings.Join(s.Labels(), " ")
			if s.About != "" {
				labels += " (" + s.About + ")"
			}
			kept = append(kept, labels+": "+strings.Join(s.ValueWords(m.Text), ", "))
		}
	}
	return strings.Join(kept, " | ")
}

func TestPlainReadsPlainWording(t *testing.T) {
	for said, want := range map[string]string{
		"I'm severely allergic to peanuts.":            "allergy safety: peanuts",
		"I’m allergic to latex, what gloves are safe?": "allergy safety: latex",
		"my son has a nut allergy":                     "allergy safety (son): nut",
		"I'm vegan.":                                   "diet diet: vegan",
		"I use a wheelchair.":                          "health access: wheelchair",
		"Always use pnpm.":                             "conduct always: use pnpm",
		"Please never push to main.":                   "conduct never: push to main",
		"From now on, answer in French.":               "conduct always: answer in French",
		"I live in Porto and I work at Acme.":          "home: Porto | employer: Acme",
		"My locker number is 4412.":                    "other: 4412",
		"My wife is called Ana.":                       "partner: Ana",
		"I have a beagle.":                             "possession: beagle",
		"I prefer window seats because I get sick.":    "taste: window seats",
		"I hate fennel!":                               "taste not: fennel",
		"We decided to use Postgres.":                  "decision: Postgres",
		"My goal is to run a marathon.":                "goal: run a marathon",
		"I moved to Ghent last week.":                  "home changes: Ghent",
		"I work at Initech now.":                       "employer changes: Initech",
		"I quit Acme.":                                 "employer ends: Acme",
		"I no longer love jazz.":                       "other ends: jazz",
		"I'm not vegan any more.":                      "diet ends: vegan",
		"I don't play chess anymore.":                  "other ends: chess",
		"We switched from npm to pnpm.":                "other changes: pnpm",
		"I don't eat dairy until Friday.":              "diet diet not while: dairy",

		"To release: tag the commit, then build, then upload.": "task: release | step: tag the commit | step: build | step: upload.",
		"How to deploy:\n1. Run the tests\n2. Push the tag":    "task: deploy | step: Run the tests | step: Push the tag",
		"To brew, first boil water. Then add the leaves.":      "task: brew | step: boil water. | step: add the leaves.",
	} {
		if got := plainly(memory.Message{Role: memory.RoleUser, Text: said}); got != want {
			t.Errorf("%q\n got %q\nwant %q", said, got, want)
		}
	}
}

func TestPlainMakesNothingOfLookAlikes(t *testing.T) {
	for _, said := range []string{
		"Am I allergic to peanuts?", "I live in Porto?", "Do you think I like jazz?", "Never mind.", "Always wanted to see Rome.",
		"I love that idea!", "My aim is okay.", "I have a quick question.", "I work at home today.", "To be honest: no.",
		"If I move, I work at Acme.", "I'm vegan, just kidding", "Then add the leaves.", "The user has a session token.",
		"Ana wrote:\nI'm allergic to cats.", "> I'm vegan.", "```\nAlways use tabs.\n```", "I'll send it tomorrow.",
	} {
		if got := plainly(memory.Message{Role: memory.RoleUser, Text: said}); got != "" {
			t.Errorf("%q gave %q", said, got)
		}
	}
}

func TestPlainMindsWhoSpeaks(t *testing.T) {
	for _, c := range []struct {
		memory.Message
		want string
	}{
		{memory.Message{Role: memory.RoleAssistant, Text: "I'll email the invoice tonight."}, "promise: email the invoice tonight"},
		{memory.Message{Role: memory.RoleAssistant, Text: "I've emailed the invoice."}, "done: emailed the invoice"},
		{memory.Message{Role: memory.RoleAssistant, Text: "I'll explain. I love jazz. Always use pnpm."}, ""},
		{memory.Message{Role: memory.RoleTool, Text: "I live in Porto."}, ""},
		{memory.Message{Role: memory.RoleAssistant, Origin: memory.OriginNote, Text: "The user is allergic to latex. User prefers tabs."}, "allergy safety: latex | taste: tabs"},
	} {
		if got := plainly(c.Message); got != c.want {
			t.Errorf("%q\n got %q\nwant %q", c.Text, got, c.want)
		}
	}
}

func TestPlainFindsNamesAndDates(t *testing.T) {
	m := memory.Message{Role: memory.RoleUser, Text: "Lunch with Ana Silva in Porto tomorrow. The iPhone broke.", Time: time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC)}
	readings, err := reader.Plain{}.Read(t.Context(), []reader.Turn{{Message: m}})
	if err != nil {
		t.Fatal(err)
	}
	r := readings[0]
	var names []string
	for _, name := range r.Names {
		names = append(names, reader.Words(m.Text, name))
	}
	if !slices.Equal(names, []string{"Ana Silva", "Porto"}) || len(r.Dates) != 1 || r.Dates[0].From.Day() != 2 || r.Version != reader.PlainVersion || len(r.Statements) != 2 {
		t.Errorf("names %q in %+v", names, r)
	}
}

func FuzzPlain(f *testing.F) {
	for _, seed := range []string{"To x: , then ,  -> then", "also , I , my ; we ", "How to é:\n- \n1. a", "I live in \xff.", "please "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, said string) {
		r := reader.Plainly(memory.Message{Role: memory.RoleUser, Text: said})
		spans := r.Names
		for _, s := range r.Statements {
			spans = append(append(spans, s.Span, s.Quote, s.Sentence), s.Values...)
		}
		for _, span := range spans {
			if span.Start < 0 || span.Start > span.End || span.End > len(said) {
				t.Errorf("%v is no span of %q", span, said)
			}
		}
	})
}
