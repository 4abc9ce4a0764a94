package reader

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
)

func TestTheAskerAgreesWithItsTrainer(t *testing.T) { onEachModel(t, askerAgreesWithItsTrainer) }

func askerAgreesWithItsTrainer(t *testing.T, multilingual bool, prefix string) {
	content, err := os.ReadFile(prefix + "asked.json")
	if err != nil {
		t.Fatal(err)
	}
	var references []struct {
		Text   string
		Kind   Kind
		Vector []float32
	}
	if err := json.Unmarshal(content, &references); err != nil || len(references) == 0 {
		t.Fatal(len(references), err)
	}
	for precision, least := range map[string]float32{embed.Float32: 0.9999, embed.Int8: 0.99} {
		for _, want := range references {
			got, err := NewAsker(embed.LocalConfig{Precision: precision, Multilingual: multilingual}).Ask(t.Context(), want.Text)
			if err != nil {
				t.Fatal(err)
			}
			if cosine := dot(got.Vector, want.Vector); (got.Kind != want.Kind) != (want.Kind == General) || (got.Need < 0.5) != (want.Kind == General || want.Kind == Chatter) || cosine < least {
				t.Errorf("%s: %q is %s, with a cosine of %.4f to the trainer's %s", precision, want.Text, got.Kind, cosine, want.Kind)
			}
		}
	}
}

func TestTheAskerPlacesTheManualsExamples(t *testing.T) {
	embedtest.Local(t)
	for said, want := range map[string]Kind{
		"ok thanks": Chatter, "who am I?": Profile, "write my bio": Profile, "which trips did I take?": List,
		"where is order 4412?": Status, "what did we discuss last time?": Recap, "what's on this week?": Agenda,
	} {
		if got, err := NewAsker(embed.LocalConfig{}).Ask(t.Context(), said); err != nil || got.Kind != want {
			t.Errorf("%q is %s, %v; want %s", said, got.Kind, err, want)
		}
	}
}

func TestPlainQuestions(t *testing.T) {
	for said, want := range map[string]Kind{
		"OK, thanks!": Chatter, "Who am I?": Profile, "What did we discuss last time?": Recap, "Summarize the garden": Overview,
		"Recommend a film": Request, "What did you recommend?": Recall, "thanks, where is my key?": Recall, "鍵はどこ": Recall,
	} {
		if got := PlainQuestion(said); got.Kind != want || (got.Need == 0) != (want == Chatter) {
			t.Errorf("%q is %s with a need of %v, want %s", said, got.Kind, got.Need, want)
		}
	}
}
