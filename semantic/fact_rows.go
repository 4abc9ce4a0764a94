package semantic

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A claimID names the nth claim of a message.
type claimID struct {
	key memory.Key
	n   int
}

// A link ties a claim to an earlier one.
type link struct {
	to claimID
	claims.Verdict
}

// A claim is a stored [claims.Claim], with what its message tells about it.
type claim struct {
	claimID
	at         time.Time
	project    string
	speaker    string
	origin     memory.Origin
	ref        string // the message's
	source     string // the caller's id of the message
	text       string
	sentence   memory.Span
	kind       memory.FactKind
	rule       memory.RuleKind
	flags      int
	confidence int
	links      []link
}

const (
	flagNegative = 1 << iota
	flagDone
	flagChanges
)

func (c *claim) is(flag int) bool { return c.flags&flag != 0 }

func newClaim(e memory.Episode, n int, c claims.Claim) *claim {
	flags := 0
	for bit, set := range []bool{c.Negative, c.Done, c.Sketch.Changes()} {
		if set {
			flags |= 1 << bit
		}
	}
	return &claim{
		claimID: claimID{e.Key, n}, at: e.Time, project: e.Project, speaker: e.Speaker, origin: e.Origin, ref: e.Ref, source: e.ID,
		text: c.Text, sentence: c.Sentence, kind: c.Kind, rule: c.Rule, flags: flags, confidence: int(math.Round(100 * c.Confidence)),
	}
}

// compareClaims orders claims by time. Among those of one instant, a change
// comes last. Arrival decides only between claims that are alike in all else.
func compareClaims(a, b *claim) int {
	if order := a.at.Compare(b.at); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.flags&flagChanges, b.flags&flagChanges), cmp.Compare(a.n, b.n), strings.Compare(a.text, b.text),
		strings.Compare(a.project, b.project), strings.Compare(a.speaker, b.speaker), cmp.Compare(a.origin, b.origin),
		strings.Compare(a.source, b.source),
	)
}

func digest(s string) int64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s)) // a hash never fails
	return int64(h.Sum64() >> 1)
}

// ofMessage is the columns of messages that [scanSaid] reads.
const ofMessage = `key, m.at, m.utc_offset, m.project, m.speaker, m.origin, m.ref, m.id`

// scanSaid reads the columns ofMessage into a claim, and those after them into rest.
func scanSaid(row sqldb.Row, c *claim, rest ...any) error {
	var (
		key, at, offset int64
		origin          string
	)
	err := row.Scan(append([]any{&key, &at, &offset, &c.project, &c.speaker, &origin, &c.ref, &c.source}, rest...)...)
	c.key, c.at, c.origin, c.source = memory.Key(key), sqldb.JoinTime(at, int(offset)), memory.Origin(origin), cmp.Or(c.source, c.ref)
	return err
}

// changedClaims calls fn for each claim in d, in order of arrival. Its sketch
// and vector are read only if whole is set.
func changedClaims(tx *sqldb.Tx, d journal.Delta, whole bool, fn func(*claim, claims.Sketch, []int8)) error {
	links, err := changedLinks(tx, d)
	if err != nil {
		return err
	}
	where, args := d.Where()
	columns := ofMessage + `, n, kind, rule, flags, confidence, span_start, span_end, c.text`
	if whole {
		columns += `, sketch, vector`
	}
	query := `SELECT ` + columns + ` FROM claims c JOIN messages m USING (user_id, key) WHERE ` + where + ` ORDER BY key, n`
	return tx.Each(query, args, func(row sqldb.Row) error {
		var (
			c                                claim
			n, flags, confidence, start, end int64
			kind, rule                       string
			packed, vector                   []byte
			sketch                           claims.Sketch
		)
		rest := []any{&n, &kind, &rule, &flags, &confidence, &start, &end, &c.text, &packed, &vector}
		if !whole {
			rest = rest[:len(rest)-2]
		}
		err := scanSaid(row, &c, rest...)
		if err == nil && whole {
			err = sketch.UnmarshalBinary(packed)
		}
		if err != nil {
			return fmt.Errorf("read the claims of memory %d: %w", c.key, err)
		}
		c.n, c.kind, c.rule, c.flags, c.confidence = int(n), memory.FactKind(kind), memory.RuleKind(rule), int(flags), int(confidence)
		c.sentence, c.links = memory.Span{Start: int(start), End: int(end)}, links[c.claimID]
		fn(&c, sketch, vec.FromBytes(vector))
		return nil
	})
}

func changedLinks(tx *sqldb.Tx, d journal.Delta) (map[claimID][]link, error) {
	where, args := d.Where()
	links := map[claimID][]link{}
	return links, tx.Each(`SELECT key, n, to_key, to_n, relation, score, crowd FROM claim_links WHERE `+where, args, func(row sqldb.Row) error {
		var key, n, toKey, toN, relation, crowd int64
		var score float64
		err := row.Scan(&key, &n, &toKey, &toN, &relation, &score, &crowd)
		from := claimID{memory.Key(key), int(n)}
		verdict := claims.Verdict{Relation: claims.Relation(relation), Score: float32(score), Crowd: int32(crowd)}
		links[from] = append(links[from], link{claimID{memory.Key(toKey), int(toN)}, verdict})
		return err
	})
}

func insertClaim(w *journal.Write, c *claim, sketch claims.Sketch, vector []int8) error {
	packed, err := sketch.AppendBinary(nil)
	if err != nil {
		return err
	}
	return w.Exec(`INSERT INTO claims (user_id, key, n, kind, rule, flags, confidence, span_start, span_end, text, sketch, vector)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, w.User.ID, c.key, c.n, string(c.kind), string(c.rule), c.flags, c.confidence,
		c.sentence.Start, c.sentence.End, c.text, packed, vec.Bytes(vector))
}

func insertLinks(w *journal.Write, from claimID, links []link) error {
	for _, l := range links {
		err := w.Exec(`INSERT INTO claim_links (user_id, key, n, to_key, to_n, relation, score, crowd) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			w.User.ID, from.key, from.n, l.to.key, l.to.n, int(l.Relation), float64(l.Score), int(l.Crowd))
		if err != nil {
			return err
		}
	}
	return nil
}

func readEpoch(tx *sqldb.Tx, user int64) (epoch int64, err error) {
	err = tx.Row(`SELECT epoch FROM fact_epochs WHERE user_id = ?`, user).Scan(&epoch)
	if errors.Is(err, memory.ErrNotFound) {
		return 0, nil
	}
	return epoch, err
}

// nextEpoch notes a write to the user's facts, and returns its number.
func nextEpoch(w *journal.Write) (epoch int64, err error) {
	err = w.Row(`INSERT INTO fact_epochs (user_id, epoch) VALUES (?, 1)
		ON CONFLICT (user_id) DO UPDATE SET epoch = fact_epochs.epoch + 1 RETURNING epoch`, w.User.ID).Scan(&epoch)
	return epoch, err
}

// FactEpochs returns, for each of o's users who has claims, a number that
// changes whenever their facts may have.
func FactEpochs(tx *sqldb.Tx, o journal.Owners) (map[int64]int64, error) {
	where, args := o.Where()
	epochs := map[int64]int64{}
	return epochs, tx.Each(`SELECT user_id, epoch FROM fact_epochs WHERE `+where, args, func(row sqldb.Row) error {
		var user, epoch int64
		err := row.Scan(&user, &epoch)
		epochs[user] = epoch
		return err
	})
}
