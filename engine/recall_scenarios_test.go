package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func wantBestSource(t *testing.T, answer memory.Answer, id string) {
	t.Helper()
	if len(answer.Evidence) == 0 || answer.Evidence[0].Sources[0] != id {
		t.Errorf("evidence = %+v, want %s first", answer.Evidence, id)
	}
}

func TestScenarioRanking(t *testing.T) {
	withAndWithoutVectors(t, func(t *testing.T, e *engine.Engine) {
		things := strings.Fields("invoice fence ladder printer parcel curtain bicycle cone oven ticket")
		var messages []memory.Message
		for i := range 500 {
			messages = append(messages, memory.Message{User: "u", Text: fmt.Sprintf("Note %d: check the %s", i, things[i%len(things)])})
		}
		messages = slices.Insert(messages, 250, memory.Message{User: "u", ID: "kiln", Text: "My kiln fires at cone 6"})
		enginetest.Remember(t, e, messages...)

		awakeAndSlept(t, e, func() {
			wantBestSource(t, enginetest.Ask(t, e, memory.Query{User: "u", Text: `kiln: "cone (6`}), "kiln")
			if answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "When does my passport expire?", K: 100}); strings.Contains(fmt.Sprint(answer), "kiln") {
				t.Errorf("a query about passports got %+v", answer)
			}
		})
	})
}

func TestScenarioLongMessage(t *testing.T) {
	withAndWithoutVectors(t, func(t *testing.T, e *engine.Engine) {
		var long strings.Builder
		for i := 0; long.Len() < 60_000; i++ {
			fmt.Fprintf(&long, "On day %d the crew repainted another stretch of the harbour wall before the tide came in. ", i)
		}
		enginetest.Remember(t, e, memory.Message{User: "u", ID: "long", Text: long.String() + "Oh, and the spare key is with Odalys."})
		awakeAndSlept(t, e, func() {
			for _, budget := range []int{120, 300, 2000} {
				answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "who has the key?", MaxChars: budget})
				wantBestSource(t, answer, "long")
				if !strings.HasSuffix(answer.Prompt, "Oh, and the spare key is with Odalys.\n</memory>") || len(answer.Prompt) > min(budget, 400) {
					t.Errorf("within %d characters:\n%s", budget, answer.Prompt)
				}
			}
		})
	})
}

func TestScenarioLanguages(t *testing.T) {
	withoutVectors(t, func(t *testing.T, e *engine.Engine) {
		said := map[string]string{
			"青岛": "我妹妹林晓在青岛开花店", "陶芸": "毎週金曜に陶芸を習っています", "izmir": "Çarşamba İzmir'deyim",
			"เชียงใหม่": "ฉันอยู่ที่เชียงใหม่มาสามปีแล้ว", "부산": "동생은 부산에서 꽃집을 해요", "москве": "Я живу в Москве",
		}
		for query, text := range said {
			enginetest.Remember(t, e, memory.Message{User: "u", ID: query, Text: text})
		}
		awakeAndSlept(t, e, func() {
			for query, text := range said {
				answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: query})
				if wantBestSource(t, answer, query); len(answer.Evidence) != 1 || !strings.Contains(answer.Prompt, text) {
					t.Errorf("%s got:\n%s", query, answer.Prompt)
				}
			}
		})
	})
}

type brokenReranker struct{}

func (brokenReranker) Score(context.Context, string, []string) ([]float32, error) {
	return nil, errors.New("no model")
}

func TestDeepQuery(t *testing.T) {
	deep := func(t *testing.T, reranker memory.Reranker) memory.Answer {
		cfg := enginetest.Config(t)
		cfg.Reranker = reranker
		e := enginetest.Open(t, cfg)
		enginetest.Remember(t, e,
			memory.Message{User: "u", ID: "answer", Text: "My dog is a beagle."},
			memory.Message{User: "u", ID: "other", Text: "My dog chewed a sock."})
		return enginetest.Ask(t, e, memory.Query{User: "u", Text: "What breed is my dog?", Effort: memory.EffortDeep, Explain: true,
			Without: []memory.Signal{memory.SignalFacts}})
	}
	t.Run("reranks", func(t *testing.T) {
		answer := deep(t, embedtest.Reranker(t))
		if wantBestSource(t, answer, "answer"); len(answer.Degraded) > 0 || answer.Evidence[0].Parts["reranker"] <= 0 {
			t.Errorf("answer = %+v", answer)
		}
	})
	t.Run("goes on without a reranker", func(t *testing.T) {
		if answer := deep(t, brokenReranker{}); !slices.Equal(answer.Degraded, []string{"reranker"}) || len(answer.Evidence) != 2 {
			t.Errorf("answer = %+v", answer)
		}
	})
}
