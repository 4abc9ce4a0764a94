package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// dayAfterDay gives each text a session of its own, a day after the one before.
func dayAfterDay(user string, texts ...string) []memory.Message {
	at := time.Now().AddDate(0, -1, 0)
	return each.Map(texts, func(text string) memory.Message {
		at = at.AddDate(0, 0, 1)
		return memory.Message{User: user, Text: text, Time: at, Session: at.Format(time.DateOnly)}
	})
}

func TestAStoreThatIsToldToSwitchLanguagesIsReadAgain(t *testing.T) {
	embedtest.Local(t)
	embedtest.Multilingual(t)
	cfg := enginetest.Embedded(t)
	cfg.Embedder = nil
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, dayAfterDay("wen", "我对芒果过敏。", "我住在南京。", "备用钥匙放在鞋柜里。", "我已经搬到苏州了。")...)
	enginetest.Remember(t, e, dayAfterDay("ann", "I live in Leeds.", "Merci, that was a great help!", "My spare key is in the shed.", "ok")...)
	if advice := userStats(t, e, "wen").LanguageAdvice; !strings.Contains(advice, "remrag reindex --embedder multilingual") {
		t.Errorf("the advice is %q", advice)
	}
	if advice := userStats(t, e, "ann").LanguageAdvice; advice != "" {
		t.Errorf("an English speaker is told %q", advice)
	}

	cfg.Embedding.Provider = "multilingual"
	if err := engine.Reindex(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	cfg.Embedding.Provider = ""
	e = enginetest.Open(t, cfg)
	if stats := userStats(t, e, "wen"); stats.Model != embed.MultilingualModel || stats.LanguageAdvice != "" || stats.Rereading != 0 {
		t.Errorf("after the switch, the stats are %+v", stats)
	}
	if got := enginetest.Ask(t, e, memory.Query{User: "wen", Text: "水的沸点是多少？"}).Prompt; !strings.Contains(got, "芒果") || strings.Contains(got, "钥匙") {
		t.Errorf("an impersonal question should get the rule alone:\n%s", got)
	}
	if got := enginetest.Ask(t, e, memory.Query{User: "wen", Text: "我是谁？"}).Prompt; !strings.Contains(got, "home: 苏州") {
		t.Errorf("the profile lacks the new home:\n%s", got)
	}
	got := enginetest.Ask(t, e, memory.Query{User: "wen", Text: "Where did I put the spare key?", Effort: memory.EffortDeep})
	if !strings.Contains(got.Prompt, "备用钥匙放在鞋柜里。") || !slices.Equal(got.Degraded, []string{"reranker"}) {
		t.Errorf("a question in another language got %+v", got)
	}
}

func TestKeywordsMeetAcrossEndingsInOtherLanguages(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Embedder, cfg.Embedding.Provider = nil, "none"
	e := enginetest.Open(t, cfg)
	said := map[string]string{
		"собака":   "Вчера мы долго гуляли с собаками в парке.",
		"canción":  "Los niños estuvieron cantando canciones toda la tarde en el jardín.",
		"Haus":     "Wir haben uns am Wochenende die alten Häuser im Dorf angesehen.",
		"Valencia": "El verano que viene quiero volver a Valencia con mis primos.",
	}
	for _, text := range said {
		enginetest.Remember(t, e, memory.Message{User: "u", Text: text, Session: text})
	}
	for query, want := range said {
		if got := enginetest.Ask(t, e, memory.Query{User: "u", Text: query}).Evidence; len(got) == 0 || got[0].Text != want {
			t.Errorf("%s found %+v", query, got)
		}
	}
}

func TestAShortAnswerIsQuotedWithItsQuestionInAnyScript(t *testing.T) {
	e := enginetest.NewPlain(t)
	enginetest.Remember(t, e, memory.Message{User: "u", Session: "s", Role: memory.RoleAssistant, Text: "要订哪家店？"}, memory.Message{User: "u", Session: "s", Text: "海棠居"})
	if got := enginetest.Ask(t, e, memory.Query{User: "u", Text: "海棠居", K: 1}).Prompt; !strings.Contains(got, "要订哪家店？") {
		t.Errorf("the question is missing:\n%s", got)
	}
}
