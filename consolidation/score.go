package consolidation

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Score is what encoding learns of a message's worth.
type Score struct {
	merit // of its best passage
	print int64
	// passages holds the merit of each, as varints. It is empty if they are all alike.
	passages string
	chatter  bool
}

// A merit is what some words are worth: a logit in thousandths, and the end of a later date that they name, or 0.
type merit struct{ content, upcoming int64 }

func meritOf(passages ...importance.Passage) merit {
	content, upcoming := importance.Best(passages)
	m := merit{content: int64(math.Round(1000 * content))}
	if !upcoming.IsZero() {
		m.upcoming = upcoming.UnixMicro()
	}
	return m
}

// given returns worth with the content and the date of m.
func (m merit) given(worth importance.Memory) importance.Memory {
	worth.Content, worth.Upcoming = float64(m.content)/1000, time.Time{}
	if m.upcoming != 0 {
		worth.Upcoming = time.UnixMicro(m.upcoming)
	}
	return worth
}

// ScoreOf is [ScoreReading] for a message that no model has read.
func ScoreOf(m memory.Message) Score { return ScoreReading(m, reader.Plainly(m)) }

// ScoreReading scores a message, which holds its whole text, by its reading.
func ScoreReading(m memory.Message, r reader.Reading) Score {
	passages := importance.Describe(m, r)
	s := Score{merit: meritOf(passages...), print: Print(m), chatter: importance.Chatter(m.Text, r)}
	if len(passages) > 1 && byPerson(m) {
		var packed []byte
		for _, p := range passages {
			each := meritOf(p)
			packed = binary.AppendVarint(binary.AppendVarint(packed, each.content), each.upcoming)
		}
		s.passages = string(packed)
	}
	return s
}

// SaveScore stores the score of an encoded message. The first makes it new to
// sleep. A later one, from a new reading, has the next pass weigh it again.
func SaveScore(w *journal.Write, key memory.Key, s Score) error {
	return w.Exec(`INSERT INTO importance (user_id, key, content, upcoming, print, passages, chatter, due, loose) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)
		ON CONFLICT (user_id, key) DO UPDATE SET content = excluded.content, upcoming = excluded.upcoming, passages = excluded.passages,
		chatter = excluded.chatter, due = CASE WHEN importance.due < ? THEN importance.due ELSE ? END`,
		w.User.ID, key, s.content, s.upcoming, s.print, []byte(s.passages), vec.Bit[int](s.chatter), unseen, atOnce, atOnce)
}

// Reembedded makes a message that got new vectors new to sleep, and takes it out of a running pass.
func Reembedded(w *journal.Write, e memory.Episode) error {
	keys := []memory.Key{e.Key}
	return cmp.Or(w.ExecOf(`DELETE FROM staged`, keys), w.ExecOf(`UPDATE importance SET print = ?, due = ?, loose = 0`, keys, Print(e.Message), unseen))
}

// readScores returns the scores of those messages that are encoded.
func readScores(tx *sqldb.Tx, user int64, keys []memory.Key) (map[memory.Key]*Score, error) {
	scores := make(map[memory.Key]*Score, len(keys))
	err := journal.EachOf(tx, `SELECT key, content, upcoming, passages, chatter FROM importance`, user, keys, func(row sqldb.Row) error {
		var s Score
		var key, chatter int64
		var passages []byte
		err := row.Scan(&key, &s.content, &s.upcoming, &passages, &chatter)
		s.passages, s.chatter, scores[memory.Key(key)] = string(passages), chatter != 0, &s
		_, damage := s.merits()
		return errors.Join(err, damage)
	})
	return scores, err
}

func (s *Score) merits() (merits []merit, err error) {
	for packed := []byte(s.passages); len(packed) > 0; {
		content, n := binary.Varint(packed)
		upcoming, m := binary.Varint(packed[max(n, 0):])
		if n <= 0 || m <= 0 {
			return nil, errors.New("the scores of a message's passages are damaged; restore a backup")
		}
		merits, packed = append(merits, merit{content, upcoming}), packed[n+m:]
	}
	return merits, nil
}

// scored returns the score that encoding gave m or, for want of one, that of its plain reading.
func (m *Memory) scored() *Score {
	if m.score == nil {
		s := ScoreOf(m.Message)
		m.score = &s
	}
	return m.score
}

// A scoredPassage is a run of sentences that stays or fades as one.
type scoredPassage struct {
	memory.Span
	merit
}

// scoredPassages returns all the passages of m. Where only the message has a
// score, as in a store that has not been read again, each is taken to be its best.
func (m *Memory) scoredPassages() []scoredPassage {
	spans := text.Passages(m.Text)
	merits, _ := m.scored().merits() // checked when they were read
	passages := make([]scoredPassage, len(spans))
	for i, span := range spans {
		if passages[i] = (scoredPassage{span, m.score.merit}); len(merits) == len(spans) {
			passages[i].merit = merits[i]
		}
	}
	return passages
}
