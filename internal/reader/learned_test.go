package reader

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/rem-rag/remrag/internal/model/bert/subword"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
)

var sharedLearned = sync.OnceValue(func() Learned { return NewLearned(embed.LocalConfig{}) })

func learned(t *testing.T) Learned {
	embedtest.Local(t) // skips the test if the model cannot be had
	return sharedLearned()
}

// A reference is what the trainer's own network made of a turn.
type reference struct {
	Text, Role, Before, Link string
	IDs                      []int32
	Mean                     []float32
	AfterPrevious            Bearing `json:"after_previous"`
	BesidePrevious           Bearing `json:"beside_previous"`
}

func (r reference) turn() Turn {
	turn := Turn{Message: memory.Message{Text: r.Text, Role: memory.Role(r.Role)}}
	if r.Role == "note" {
		turn.Role, turn.Origin = memory.RoleUser, memory.OriginNote
	}
	if r.Before != "" {
		turn.Before = []memory.Episode{{Message: memory.Message{Text: r.Before, Role: turn.Role}}}
		if r.Link == "other" {
			turn.Before[0].Speaker = "another"
		}
	}
	return turn
}

// onEachModel runs a test on both local models, with the start of the paths of its references.
func onEachModel(t *testing.T, test func(t *testing.T, multilingual bool, prefix string)) {
	t.Run("english", func(t *testing.T) {
		embedtest.Local(t)
		test(t, false, "testdata/")
	})
	t.Run("multilingual", func(t *testing.T) {
		embedtest.Multilingual(t)
		test(t, true, "testdata/multilingual-")
	})
}

func TestGoAgreesWithTheTrainer(t *testing.T) { onEachModel(t, agreesWithTheTrainer) }

func agreesWithTheTrainer(t *testing.T, multilingual bool, prefix string) {
	content, err := os.ReadFile(prefix + "reference.json")
	if err != nil {
		t.Fatal(err)
	}
	var references []reference
	if err := json.Unmarshal(content, &references); err != nil {
		t.Fatal(err)
	}
	for precision, tolerance := range map[string]float64{embed.Float32: 0.002, embed.Int8: 0.5} {
		l := NewLearned(embed.LocalConfig{Precision: precision, Multilingual: multilingual})
		tokenizer, err := l.Tokenizer(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range references {
			sequence := layOut(tokenizer, 0, want.turn(), prose(want.turn().Message))[0].sequence
			if !slices.Equal(sequence.IDs, want.IDs) {
				t.Fatalf("%q has the ids %v, and the trainer's are %v", want.Text, sequence.IDs, want.IDs)
			}
			outputs, err := l.Tag(t.Context(), []subword.Sequence{sequence})
			if err != nil {
				t.Fatal(err)
			}
			for i, got := range (tokens{make([]subword.Range, len(sequence.IDs)), outputs[0]}).mean() {
				if math.Abs(float64(got-want.Mean[i])) > tolerance {
					t.Fatalf("%s: output %d for %q is %.4f, and the trainer's is %.4f", precision, i, want.Text, got, want.Mean[i])
				}
			}
		}
	}
	for i, later := range references[1:] {
		together, err := NewLearned(embed.LocalConfig{Precision: embed.Float32, Multilingual: multilingual}).Weigh(t.Context(), []Pair{{references[i].Text, later.Text}})
		if err != nil || math.Abs(float64(together[0].Replaces-later.BesidePrevious.Replaces)) > 0.02*float64(later.BesidePrevious.Replaces)+1e-5 {
			t.Errorf("%q beside %q: %+v, %v, and the trainer has %+v", later.Text, references[i].Text, together, err, later.BesidePrevious)
		}
		a, b, want := meaningOf(references[i].Mean), meaningOf(later.Mean), later.AfterPrevious
		got := Compare(a.Traits, b.Traits, vec.Cosine(a.Topic, b.Topic))
		for _, pair := range [][2]float32{{got.Replaces, want.Replaces}, {got.Restates, want.Restates}, {got.Fulfils, want.Fulfils}} {
			if math.Abs(float64(pair[0]-pair[1])) > 0.05*float64(pair[1])+1e-5 {
				t.Errorf("%q after %q: %+v, and the trainer has %+v", later.Text, references[i].Text, got, want)
			}
		}
	}
}

func TestWantedOutputsAreThoseOfTheWhole(t *testing.T) {
	l := learned(t)
	tokenizer, err := l.Tokenizer(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	whole := tokenizer.Encode(strings.Repeat("My sister moved to the coast. ", 5), 64)
	sequences := []subword.Sequence{whole}
	for _, wanted := range [][2]int{{0, 1}, {3, 36}, {20, 37}, {36, 37}, {9, 25}} {
		whole.From, whole.To = wanted[0], wanted[1]
		sequences = append(sequences, whole)
	}
	outputs, err := l.Tag(t.Context(), sequences)
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range sequences[1:] {
		if !slices.Equal(outputs[i+1], outputs[0][s.From*outputWidth:s.To*outputWidth]) {
			t.Errorf("tokens %d to %d have other outputs when only they are wanted", s.From, s.To)
		}
	}
	whole.To = len(whole.IDs) + 1
	if _, err := l.Tag(t.Context(), []subword.Sequence{whole}); err == nil {
		t.Error("a token past the end was wanted, with no error")
	}
}

func TestConstantsFollowTheHeads(t *testing.T) {
	for want, s := range map[string]Statement{
		"pet safety not past while ends quoted leans": {Rule: memory.RuleSafety, Denied: true, Tense: Past, Lasting: ForAWhile, Change: Ends, Voice: Quoted, Leans: true},
		"pet access planned chat changes supposed":    {Rule: memory.RuleAccess, Tense: Planned, Lasting: ForThisChat, Change: Changes, Voice: Supposed},
		"pet diet passing corrects joking":            {Rule: memory.RuleDiet, Lasting: Passing, Change: Corrects, Voice: Joking},
		"pet never repeats":                           {Rule: memory.RuleProhibition, Change: Repeats},
		"pet always adds":                             {Rule: memory.RuleInstruction, Change: Adds},
		"pet always forget":                           {Rule: memory.RuleInstruction, Change: Forgets},
	} {
		s.Attribute, s.RuleConfidence = "pet", 1
		if got := strings.Join(s.Labels(), " "); got != want {
			t.Errorf("Labels = %q, want %q", got, want)
		}
	}
}

func TestStatementsStandAlone(t *testing.T) {
	said := func(role memory.Role, text string) memory.Episode {
		return memory.Episode{Key: 7, Message: memory.Message{Role: role, Text: text}}
	}
	for _, c := range []struct {
		before []memory.Episode
		text   string
		want   []string // attribute, about, value and question
	}{
		{nil, "i live in tromsø and i work for telenor", []string{"home||tromsø|", "employer||telenor|"}},
		{[]memory.Episode{said(memory.RoleAssistant, "Welcome. Which town do you live in?")}, "gdansk", []string{"home||gdansk|Which town do you live in?"}},
		{[]memory.Episode{said(memory.RoleAssistant, "Which city do you want the forecast for?")}, "gdansk", nil},
		{[]memory.Episode{said(memory.RoleAssistant, "Lovely."), said(memory.RoleUser, "My brother lives in Cardiff.")}, "He is a dentist.", []string{"occupation|brother|dentist|"}},
		{nil, "lol that's a great point, thanks", nil},
	} {
		readings, err := learned(t).Read(t.Context(), []Turn{{memory.Message{Role: memory.RoleUser, Text: c.text}, c.before}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range readings[0].Statements {
			if s.Kept() {
				got = append(got, strings.Join([]string{string(s.Attribute), s.About, strings.Join(s.ValueWords(c.text), "+"), s.Asked}, "|"))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q gives %q, want %q", c.text, got, c.want)
		}
	}
}

func TestSpansLieWithinAnyText(t *testing.T) {
	l := learned(t)
	piece := rapid.SampledFrom([]string{"I live in ", "my son ", "Åsa", "e\u0301", "東京", "🙈", "\u200b", ". ", "?", "\n", "\r\n", "```", "> ", "-", "a.b@c", "≠", " ", strings.Repeat("ab-", 90)})
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 0, 9).Draw(r, "pieces"), "")
		readings, err := l.Read(t.Context(), []Turn{{Message: memory.Message{Role: memory.RoleUser, Text: text}}})
		if err != nil {
			r.Fatal(err)
		}
		spans := readings[0].Names
		for _, s := range readings[0].Statements {
			spans = append(append(spans, s.Span, s.Quote, s.Sentence), s.Values...)
		}
		for _, c := range readings[0].Clauses {
			spans = append(spans, c.Span, c.Actor, c.Verb, c.Object)
		}
		for _, span := range spans {
			if span.Start > span.End || span.End > len(text) || !utf8.ValidString(Words(text, span)) {
				r.Fatalf("%q has the span %v", text, span)
			}
		}
	})
}

func TestAJoiningWordPartsStatementsButNotValues(t *testing.T) {
	for said, want := range map[string][]string{ // whom each statement is about
		"I drive a Honda and play the banjo.":         {"", ""},
		"My sister lives in Rome and works as a vet.": {"sister", "sister"},
		"my wife is vegan and we live in Leeds":       {"wife", ""},
		"I'm allergic to peanuts and shellfish.":      {""},
	} {
		readings, err := learned(t).Read(t.Context(), []Turn{{Message: memory.Message{Role: memory.RoleUser, Text: said}}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range readings[0].Statements {
			got = append(got, s.About)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q has statements about %q, want %q", said, got, want)
		}
	}
}
