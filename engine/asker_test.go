package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// questions reads the queries that it holds, and fails at any other.
type questions map[string]reader.Question

func (questions) Load(context.Context) error { return nil }

func (questions) Model() string { return embed.LocalModel }

func (qs questions) Ask(_ context.Context, said string) (reader.Question, error) {
	if q, known := qs[said]; known {
		return q, nil
	}
	return reader.Question{}, errors.New("unknown")
}

func TestAFollowUpIsReadWithItsSession(t *testing.T) {
	k := newTalk(t)
	k.AskWith(questions{
		"yes do that": {Kind: reader.Chatter, Leans: true},
		"Shall I look for the blue passport folder? yes do that": {Kind: reader.Request, Need: 1},
	})
	k.tell(memory.Message{Session: "old", Text: "The blue passport folder is in the attic."})
	k.say("A Shall I look for the blue passport folder?", "yes do that")
	k.wantLine(memory.Query{Text: "yes do that", Session: "s"}, "attic", "current")
	if got := enginetest.Ask(t, k.Engine, memory.Query{User: "u", Text: "yes do that"}); got.Prompt != "" {
		t.Errorf("without the session it recalls:\n%s", got.Prompt)
	}
}

func TestAQueryIsReadPlainlyIfTheAskerFails(t *testing.T) {
	k := newTalk(t)
	k.AskWith(questions{})
	k.say(inTartu)
	got := enginetest.Ask(t, k.Engine, memory.Query{User: "u", Text: "Who am I?"})
	if !strings.Contains(got.Prompt, "home: Tartu") || !slices.Equal(got.Degraded, []string{"reader"}) {
		t.Errorf("got %+v", got)
	}
}

func TestABareNameThatMemoryKnowsIsNoChatter(t *testing.T) {
	k := newTalk(t)
	k.AskWith(questions{"Okafor": {Kind: reader.Chatter}, "treats": {Kind: reader.Chatter}})
	k.say("{{health: [[@@Dr Okafor@@]] treats my gout.}}")
	k.wantLine(memory.Query{Text: "Okafor"}, "gout", "current")
	k.wantLine(memory.Query{Text: "treats"}, "gout", "absent")
}
