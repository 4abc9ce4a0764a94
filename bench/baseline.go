package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A System is a memory under test.
type System struct {
	Name  string
	Query func(context.Context, memory.Query) (memory.Answer, error)
}

const (
	defaultK        = 10
	defaultMaxChars = 2000
	embedBatch      = 256
	// The usual constants of BM25.
	saturation, lengthWeight = 1.5, 0.75
)

// A chat is one user's raw history, oldest first.
type chat struct {
	messages []memory.Message
	postings map[string][]posting
	lengths  []int
	words    int
	vectors  vec.Matrix
}

type posting struct{ message, count int }

// Baselines returns the usual ways to recall from a raw chat: its last turns,
// BM25 and, unless embedder is nil, vector search over whole messages. They
// fill the block with their best messages that fit, each whole and dated, and
// heed only a query's User, Text, K and MaxChars.
func Baselines(ctx context.Context, messages []memory.Message, embedder memory.Embedder) ([]System, error) {
	chats := map[string]*chat{}
	for _, history := range byUser(messages) {
		c := newChat(history)
		if embedder != nil {
			if err := c.embed(ctx, embedder); err != nil {
				return nil, fmt.Errorf("embed the raw chat: %w", err)
			}
		}
		chats[history[0].User] = c
	}
	system := func(name string, score func(context.Context, *chat, string) ([]float32, error)) System {
		return System{Name: name, Query: func(ctx context.Context, q memory.Query) (memory.Answer, error) {
			c := chats[q.User]
			if c == nil {
				return memory.Answer{}, nil
			}
			scores, err := score(ctx, c, q.Text)
			return c.answer(q, scores), err
		}}
	}
	systems := []System{
		system("last turns", func(_ context.Context, c *chat, _ string) ([]float32, error) { return c.recency(), nil }),
		system("BM25", func(_ context.Context, c *chat, query string) ([]float32, error) { return c.bm25(query), nil }),
	}
	if embedder == nil {
		return systems, nil
	}
	return append(systems, system("vector search", func(ctx context.Context, c *chat, query string) ([]float32, error) {
		vector, err := embedder.EmbedQuery(ctx, query)
		if err != nil {
			return nil, err
		}
		return c.vectors.Cosines(vec.Quantize(vector), nil), nil
	})), nil
}

// byUser splits messages by user, in the order in which users first appear.
func byUser(messages []memory.Message) (histories [][]memory.Message) {
	place := map[string]int{}
	for _, m := range messages {
		if _, seen := place[m.User]; !seen {
			place[m.User], histories = len(histories), append(histories, nil)
		}
		histories[place[m.User]] = append(histories[place[m.User]], m)
	}
	return histories
}

func withSpeaker(m memory.Message) string {
	if m.Speaker == "" {
		return m.Text
	}
	return m.Speaker + ": " + m.Text
}

// rawLine is a message as it stands in a prompt of raw history.
func rawLine(m memory.Message) string {
	return "[" + m.Time.Format(time.DateOnly) + "] " + strings.Join(strings.Fields(withSpeaker(m)), " ")
}

func newChat(messages []memory.Message) *chat {
	slices.SortStableFunc(messages, func(a, b memory.Message) int { return a.Time.Compare(b.Time) })
	c := &chat{messages: messages, postings: map[string][]posting{}}
	for i, m := range messages {
		terms := text.ContentTerms(withSpeaker(m))
		c.lengths, c.words = append(c.lengths, len(terms)), c.words+len(terms)
		for _, term := range terms {
			if list := c.postings[term]; len(list) > 0 && list[len(list)-1].message == i {
				list[len(list)-1].count++
			} else {
				c.postings[term] = append(list, posting{i, 1})
			}
		}
	}
	return c
}

func (c *chat) embed(ctx context.Context, embedder memory.Embedder) error {
	for batch := range slices.Chunk(c.messages, embedBatch) {
		texts := each.Map(batch, withSpeaker)
		vectors, err := embedder.EmbedDocuments(ctx, texts)
		if err != nil {
			return err
		}
		for _, v := range vectors {
			c.vectors.Append(vec.Quantize(v))
		}
	}
	return nil
}

func (c *chat) recency() []float32 {
	scores := make([]float32, len(c.messages))
	for i := range scores {
		scores[i] = float32(i + 1)
	}
	return scores
}

func (c *chat) bm25(query string) []float32 {
	scores, n := make([]float32, len(c.messages)), float64(len(c.messages))
	for _, term := range text.ContentTerms(query) {
		holders := float64(len(c.postings[term]))
		rarity := math.Log(1 + (n-holders+0.5)/(holders+0.5))
		for _, p := range c.postings[term] {
			length := 1 - lengthWeight + lengthWeight*float64(c.lengths[p.message])*n/float64(c.words)
			scores[p.message] += float32(rarity * float64(p.count) / (float64(p.count) + saturation*length))
		}
	}
	return scores
}

// answer lists the best messages among those that score above zero.
func (c *chat) answer(q memory.Query, scores []float32) (answer memory.Answer) {
	var best []int
	for i, score := range scores {
		if score > 0 {
			best = append(best, i)
		}
	}
	slices.SortFunc(best, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
	var lines []string
	room := cmp.Or(q.MaxChars, defaultMaxChars) + 1 // the last line needs no break
	for _, i := range best[:min(len(best), cmp.Or(q.K, defaultK))] {
		m := c.messages[i]
		answer.Evidence = append(answer.Evidence, memory.Evidence{
			ID: m.ID, Layer: memory.LayerEpisodic, Text: m.Text, Time: m.Time, Role: m.Role, Speaker: m.Speaker, Sources: []string{m.ID},
		})
		if line := rawLine(m); utf8.RuneCountInString(line) < room {
			lines, room = append(lines, line), room-utf8.RuneCountInString(line)-1
		}
	}
	answer.Prompt = strings.Join(lines, "\n")
	return answer
}
