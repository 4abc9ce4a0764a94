package retrieval

import (
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// An Asker reads queries with a model.
type Asker interface {
	Load(ctx context.Context) error
	// Model names the embedder in whose space its vectors lie.
	Model() string
	Ask(ctx context.Context, said string) (reader.Question, error)
}

// A query that leans on its session is read with this many of the last turns, and this much of each.
const contextTurns, contextBytes = 3, 240

// commitmentChance is how likely a promise of the assistant's is to answer a question about what it said, or about how something stands.
const commitmentChance = 0.6

// understand reads the query, and finds its vector.
func (q *query) understand(ctx context.Context) error {
	if q.Query.Text == "" {
		return nil
	}
	said := q.index.EmbeddingText(q.Query.Text)
	q.understood = q.ask(ctx, said)
	if q.searching {
		q.understood.Kind, q.understood.Need, q.understood.Leans = reader.Recall, 1, false
	}
	if q.understood.Attributes != nil && (q.understood.Reply || q.understood.Kind == reader.Status) {
		q.understood.Attributes[reader.Promise], q.understood.Attributes[reader.Done] = commitmentChance, commitmentChance/2
	}
	if q.understood.Leans && q.Session != nil {
		q.context = lastTurns(q.Session.Turns, q.Query.Text)
	}
	if len(q.context) > 0 {
		for _, turn := range slices.Backward(q.context) {
			said = turn.Text + " " + said
		}
		whole := q.ask(ctx, said)
		q.understood.Vector, q.understood.Need = whole.Vector, max(q.understood.Need, whole.Need)
	}
	if !q.embeds() {
		return nil
	}
	var err error
	if q.understood.Vector != nil && q.asksLocally() {
		q.vector = vec.Quantize(q.understood.Vector)
	} else {
		q.vector, err = aside(q, call{"the query's embedder", said}, func() ([]int8, error) { return q.Embedder.Query(ctx, said) })
	}
	var known bool
	if q.cosines, known = embed.KnownScale(q.Embedder.Model()); !known && err == nil {
		q.cosines, err = aside(q, call{of: "scale"}, func() (embed.Scale, error) { return q.Embedder.Scale(ctx) })
	}
	if err != nil {
		q.vector = nil
	}
	return err
}

// asksLocally reports whether the asker's vectors are in the space of the store's.
func (q *query) asksLocally() bool { return q.Asker != nil && q.Embedder.Model() == q.Asker.Model() }

// ask reads with the asker or, where there is none or it fails, plainly.
func (q *query) ask(ctx context.Context, said string) reader.Question {
	if q.Asker == nil {
		return reader.PlainQuestion(said)
	}
	asked, err := aside(q, call{"the asker", said}, func() (asked reader.Question, err error) {
		if err = q.AskerHealth.Resting(); err == nil {
			err = q.AskerHealth.Observe(ctx, func() (err error) {
				asked, err = q.Asker.Ask(ctx, said)
				return err
			})
		}
		return asked, err
	})
	if err != nil {
		q.degrade(ctx, "reader", err)
		return reader.PlainQuestion(said)
	}
	return asked
}

// lastTurns returns the ends of the last turns that a person or the assistant said, without a stored copy of the query.
func lastTurns(turns []memory.Episode, query string) (last []memory.Episode) {
	turns = each.Where(turns, func(turn memory.Episode) bool {
		return (turn.Role == memory.RoleUser || turn.Role == memory.RoleAssistant) && !strings.EqualFold(turn.Text, query)
	})
	for _, turn := range turns[max(0, len(turns)-contextTurns):] {
		turn.Text = strings.ToValidUTF8(turn.Text[max(0, len(turn.Text)-contextBytes):], "")
		last = append(last, turn)
	}
	return last
}
