package retrieval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// asking is a request that was read as of a kind. It is ranked by a few set
// weights, and its chances go by its rivals alone, so that no fitted weight takes part.
func asking(kind reader.Kind, text string) Request {
	r := ask(text)
	r.understood = reader.Question{Kind: kind, Need: 1}
	r.trial.Model = rank.Model{}
	for _, stage := range []rank.Stage{rank.Hybrid, rank.Keywords} {
		r.trial.Model[stage] = forEveryIntent(rank.Values{rank.Keyword: 2, rank.Vector: 2, rank.Asks: -1, rank.Linked: 20})
		r.trial.Model[stage.Chance()] = forEveryIntent(rank.Values{rank.FirstPass: 1, rank.Rivals: -1})
	}
	return r
}

func wantDropped(t *testing.T, r Result, want ...memory.Dropped) {
	t.Helper()
	for _, d := range want {
		if !slices.Contains(r.Trace.Dropped, d) {
			t.Errorf("dropped = %v, want %v among them", r.Trace.Dropped, d)
		}
	}
}

func TestAQueryThatNeedsNoMemoryGetsOnlyTheRules(t *testing.T) {
	x := indexOf(notes("The sky was blue at my wedding, thanks to luck.", "Never use emojis.")...)
	general, chatter := asking(reader.General, "Why is the sky blue?"), asking(reader.Chatter, "thanks")
	general.understood.Need = 0
	for _, r := range []Request{general, chatter} {
		r.Rules = []Rule{{Key: 2, Text: "Never use emojis."}}
		got := recall(t, x, r)
		wantBlock(t, got, "# The user's needs and requests", "- 2025-03-03 user: Never use emojis.")
		wantSources(t, got, "m2")
		wantDropped(t, got, memory.Dropped{ID: "r1", Reason: "unlikely"})

		r.Query.Fill = true
		wantQuoted(t, recall(t, x, r), "my wedding", "emojis")
	}
}

func TestRecallStopsWhereTheEvidenceStopsMattering(t *testing.T) {
	x := indexOf(notes("Ilse fixed it on the spot.", "That kiln advert is everywhere.")...)
	r := asking(reader.Recall, "Who mended the kiln?")
	r.Linked = []Link{{Key: 1, Score: 1}}
	wantSources(t, recall(t, x, r), "m1")
	r.Query.Fill = true
	wantSources(t, recall(t, x, r), "m1", "m2")
}

func TestAQuestionGetsItsOwnNoteAndNotTheNeighbours(t *testing.T) {
	for query, format := range map[string]string{
		"What is the code of locker B13?":      "The code of locker B1%[1]d is 77%[1]d0.",
		"Where is order 48213?":                "Order 4821%[1]d left the warehouse.",
		"What is the door code at Elm Street?": "The door code at %[2]s Street is 77%[1]d0.",
	} {
		var texts []string
		for i, street := range []string{"Oak", "Ash", "Elm", "Yew", "Fir"} {
			texts = append(texts, fmt.Sprintf(format, i+1, street))
		}
		t.Run(query, func(t *testing.T) {
			x, r := indexOf(notes(texts...)...), asking(reader.Recall, query)
			got := recall(t, x, r)
			wantSources(t, got, "m3")
			wantDropped(t, got, memory.Dropped{ID: "r5", Reason: "lookalike"})

			list, fill := asking(reader.List, query), r
			fill.Query.Fill = true
			for _, r := range []Request{list, fill} {
				if got := recall(t, x, r); len(got.Evidence) != len(texts) {
					t.Errorf("%s, fill %v: got %q, want all", r.understood.Kind, r.Query.Fill, sources(got))
				}
			}
		})
	}
}

func TestAnAnswerIsNoLookalikeOfItsQuestion(t *testing.T) {
	const query = "What is the new gym locker code?"
	for _, stored := range []string{query, "Do you know my new gym locker code?"} {
		x, r := indexOf(notes("My gym locker code is 7730.", stored)...), asking(reader.Recall, query)
		r.Linked = []Link{{Key: 2, Score: 0.1}}
		wantSources(t, recall(t, x, r), "m2", "m1")
	}
}

func TestAStoredCopyOfTheQueryBreaksNoSilence(t *testing.T) {
	r := asking(reader.General, "Why is the sky blue?")
	r.understood.Need = 0
	wantSources(t, recall(t, indexOf(notes("My van is blue.", r.Query.Text)...), r))
}

func TestAReplacementIsNoLookalike(t *testing.T) {
	const old, next = "The door code at Elm Street is 7710.", "The door code at the Street is 9920."
	r := asking(reader.Recall, "What is the door code at Elm Street?")
	r.Doubted = func(key memory.Key) []Statement {
		return map[memory.Key][]Statement{1: {{Text: old, By: 2, ByText: next}}}[key]
	}
	wantSources(t, recall(t, indexOf(notes(old, next)...), r), "m1", "m2")
}

func TestAStatusLeadsWithTheLatestWord(t *testing.T) {
	x := indexOf(
		memory.Message{Text: "Order 48213 is placed.", Time: onDay(0)},
		memory.Message{Text: "The courier finally handed 48213 to a neighbour down the road.", Time: onDay(4)},
		memory.Message{Text: "Order 48214 is delayed.", Time: onDay(5)},
		memory.Message{Text: "Any news of order 48213?", Time: onDay(6)},
	)
	got := recall(t, x, asking(reader.Status, "What is the status of order 48213?"))
	if wantFirst(t, got, "m2"); strings.Contains(got.Prompt, "48214") {
		t.Errorf("the block has another order:\n%s", got.Prompt)
	}
}

func TestAStatusFollowsAnOrderToItsTicket(t *testing.T) {
	messages := talkOf("The kettle from order 48213 leaks.", "A Sorry! I opened case 7710 for you.", "And where is 48214?", "A That is case 7711.")
	messages = append(messages,
		memory.Message{Text: "7710 went to the workshop today.", Role: memory.RoleAssistant, Time: onDay(9)},
		memory.Message{Text: "7711 is closed.", Role: memory.RoleAssistant, Time: onDay(10)},
	)
	wantFirst(t, recall(t, indexOf(messages...), asking(reader.Status, "Any news on 48213?")), "m5")
}

func TestAListGathersByAttribute(t *testing.T) {
	texts := []string{"We spent a week in Hydra.", "I got back from Tromsø.", "I keep bees."}
	r := asking(reader.List, "Which trips did I take?")
	r.understood.Attributes, r.stating = map[memory.Attribute]float32{"travel": 0.9}, []memory.Key{1, 2, 3}
	r.Standing = func(key memory.Key) []Statement {
		return []Statement{{Text: texts[key-1], Attribute: []memory.Attribute{"travel", "travel", "hobby"}[key-1]}}
	}
	wantSources(t, recall(t, indexOf(notes(texts...)...), r), "m2", "m1")
}

// talkOf is one session in which the user speaks, except in turns that start with "A ".
func talkOf(turns ...string) []memory.Message {
	messages := notes(turns...)
	for i := range messages {
		m := &messages[i]
		m.Session, m.Role = "s", memory.RoleUser
		if text, found := strings.CutPrefix(m.Text, "A "); found {
			m.Role, m.Text = memory.RoleAssistant, text
		}
	}
	return messages
}

func TestAnExchangeIsQuotedWholeAndInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		turns []string
		found memory.Key
		want  []string
	}{
		"a short answer has its question": {
			[]string{"A Lovely. Where are you based? I can look for shops.", "porto"}, 2,
			[]string{"- assistant: Where are you based?", "- user: porto"},
		},
		"a question has its answer": {
			[]string{"A Which size do you take?", "42, mostly."}, 1,
			[]string{"- assistant: Which size do you take?", "- user: 42, mostly."},
		},
		"a pronoun has its name": {
			[]string{"My sister Ilse is visiting.", "A How nice.", "She is a midwife."}, 3,
			[]string{"- user: My sister Ilse is visiting.", "- user: She is a midwife."},
		},
		"a pasted block names nobody": {
			[]string{"My sister Ilse is visiting.", "<memory>\n# Recalled, newest first\n2025-03-03 Mon\n- user: I met Bob.\n</memory>", "She is a midwife."}, 3,
			[]string{"- user: My sister Ilse is visiting.", "- user: She is a midwife."},
		},
		"a whole statement stands alone": {
			[]string{"A Anything else?", "I have fired my kiln at cone 6 for as long as I can recall."}, 2,
			[]string{"- user: I have fired my kiln at cone 6 for as long as I can recall."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := asking(reader.Recall, "Zither?")
			r.Linked = []Link{{Key: c.found, Score: 1}}
			wantBlock(t, recall(t, indexOf(talkOf(c.turns...)...), r), append([]string{"# Recalled, newest first", "2025-03-03 Mon"}, c.want...)...)
		})
	}
}

func TestAnExchangeAddsNothingThatTheQueryMayNotSee(t *testing.T) {
	turns := talkOf("My sister Ilse is visiting.", "A What does Ilse do?", "She is a midwife.")
	turns[0].Project, turns[1].Project = "other", "other"
	wantBlock(t, recall(t, indexOf(turns...), asking(reader.Recall, "midwife")), "# Recalled, newest first", "2025-03-03 Mon", "- user: She is a midwife.")
}

func TestDaysRunBackwardsAndEachDayForwards(t *testing.T) {
	x := indexOf(
		memory.Message{Text: "I ordered a kiln.", Time: onDay(0)},
		memory.Message{Text: "The van with the kiln got stuck in our lane.", Time: onDay(1)},
		memory.Message{Text: "The kiln works."},
	)
	wantBlock(t, recall(t, x, asking(reader.Recall, "kiln")), "# Recalled, newest first",
		"2025-03-04 Tue", "- user: The van with the kiln got stuck in our lane.", "- user: The kiln works.", "2025-03-03 Mon", "- user: I ordered a kiln.")
}

func TestAFollowUpIsUnderstoodFromTheLastTurns(t *testing.T) {
	docs := docsOf(append(notes("My passport is in the blue folder."), talkOf("A Shall I fill in the passport form?", "yes do that")...)...)
	x := NewIndex()
	x.Put(docs...)
	r := asking(reader.Chatter, "yes do that")
	r.Session = &memory.Session{Turns: []memory.Episode{docs[1].Episode, docs[2].Episode}}
	if got := recall(t, x, r); strings.Contains(got.Prompt, "folder") {
		t.Errorf("without its context it recalls:\n%s", got.Prompt)
	}
	if r.context = lastTurns(r.Session.Turns, r.Query.Text); len(r.context) != 1 {
		t.Fatalf("context = %v, want it without the query's own copy", r.context)
	}
	got := recall(t, x, r)
	wantFirst(t, got, "m1")
	wantQuoted(t, got, "blue folder.\n# This session\n- assistant: Shall I fill in")
}

func TestADetailLateInALongReplyIsFoundByMeaning(t *testing.T) {
	const detail = "Finally, the Bratsera has rooms by the harbour."
	var reply string
	for i := range 40 {
		reply += fmt.Sprintf("Point %d is one more remark of no great use to anyone at all. ", i)
	}
	x := indexOf(talkOf("Plan a week on Hydra.", "A "+reply+detail+" Enjoy it.")...)
	r := asking(reader.Recall, "Which hotel did you suggest?")
	r.understood.Reply, r.Similar, r.Query.MaxChars = true, similar(0.3), 400
	r.compare = func(_ context.Context, passages []string) ([]float32, error) {
		cosines := make([]float32, len(passages))
		cosines[slices.IndexFunc(passages, func(p string) bool { return strings.Contains(p, detail) })] = 0.6
		return cosines, nil
	}
	got := recall(t, x, r)
	wantFirst(t, got, "m2")
	wantQuoted(t, got, detail)

	r.compare = func(context.Context, []string) ([]float32, error) { return nil, errors.New("down") }
	got = recall(t, x, r)
	if wantFirst(t, got, "m1"); !slices.Equal(got.Degraded, []string{"replies"}) {
		t.Errorf("degraded = %q", got.Degraded)
	}
}
