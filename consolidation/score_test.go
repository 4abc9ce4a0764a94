package consolidation

import (
	"testing"
	"time"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/memory"
)

func TestPassagesFadeByTheScoresOfTheirReading(t *testing.T) {
	const news = "We have at long last moved out of the flat and into a house in Ghent."
	said := time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)
	message, reading := readertest.Read(memory.Message{Role: memory.RoleUser, Time: said, Text: "" +
		"{{small_talk: Hello there, and thanks so much for all of the help with that the other day.}} " +
		"{{home changes: {{states: We have at long last moved out of the flat and into a house in @@Ghent@@.}}}}"})
	score := ScoreReading(message, reading)
	for name, c := range map[string]struct {
		score Score
		want  string
	}{
		"read":                              {score, news},
		"stored before passages had scores": {Score{merit: score.merit}, message.Text},
	} {
		m := &Memory{Episode: memory.Episode{Message: message}, Kept: episodic.All(message.Text), score: &c.score}
		m.Worth = importance.Memory{Kind: importance.Said, Said: said}
		plan, err := NewPlan(t.Context(), Input{Now: said.AddDate(5, 0, 0), Memories: []*Memory{m}, PeopleShare: 1})
		if err != nil {
			t.Fatal(err)
		}
		if got := plan.Changes[0].Left.Text(m.Text); got != c.want {
			t.Errorf("%s: %q is left, want %q", name, got, c.want)
		}
	}
}

func TestSmallTalkIsChatter(t *testing.T) {
	for said, want := range map[string]bool{
		"{{small_talk: Thanks, sounds great!}}":                      true,
		"{{small_talk: Thanks!}} {{states: The boiler is leaking.}}": false,
	} {
		if got := ScoreReading(readertest.User(said)).chatter; got != want {
			t.Errorf("%q: chatter is %v", said, got)
		}
	}
}
