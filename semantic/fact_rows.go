package semantic

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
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
	at      time.Time
	project string
	speaker string
	origin  memory.Origin
	ref     string // the message's
	source  string // the caller's id of the message
	session string
	claims.Claim
	links []link
}

func newClaim(e memory.Episode, n int, c claims.Claim) *claim {
	c.Confidence = math.Round(100*c.Confidence) / 100 // as it is stored
	return &claim{
		claimID: claimID{e.Key, n}, at: e.Time, project: reach(c, e.Project), speaker: e.Speaker, origin: e.Origin, ref: e.Ref, source: e.ID,
		session: e.Session, Claim: c,
	}
}

// reach returns the only project in which c holds, given the one that it was said in, or "" for all.
func reach(c claims.Claim, project string) string {
	if c.Is(claims.Everywhere) {
		return ""
	}
	return project
}

// begins returns when c starts to hold: when it is said, unless it is a plan for a later day.
func (c *claim) begins() time.Time { return cmp.Or(c.From, c.at) }

// compareClaims orders claims by time. Among those of one instant, a change
// comes last. Arrival decides only between claims that are alike in all else.
func compareClaims(a, b *claim) int {
	if order := a.at.Compare(b.at); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.Flags&claims.Changes, b.Flags&claims.Changes), cmp.Compare(a.n, b.n), strings.Compare(a.Text, b.Text),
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
const ofMessage = `key, m.at, m.utc_offset, m.project, m.speaker, m.origin, m.ref, m.id, m.session`

// scanSaid reads the columns ofMessage into a claim, and those after them into rest.
func scanSaid(row sqldb.Row, c *claim, rest ...any) error {
	var at, offset int64
	err := row.Scan(append([]any{(*int64)(&c.key), &at, &offset, &c.project, &c.speaker, (*string)(&c.origin), &c.ref, &c.source, &c.session}, rest...)...)
	c.at, c.source = sqldb.JoinTime(at, int(offset)), cmp.Or(c.source, c.ref)
	return err
}

// changedClaims calls fn for each claim in d, in order of arrival. Its meaning is read only if whole is set.
func changedClaims(tx *sqldb.Tx, d journal.Delta, whole bool, fn func(*claim, reader.Meaning)) error {
	where, args := d.Where()
	return readClaims(tx, where, args, whole, fn)
}

// readClaims is changedClaims for any condition on user_id and key.
func readClaims(tx *sqldb.Tx, where string, args []any, whole bool, fn func(*claim, reader.Meaning)) error {
	links, err := readLinks(tx, where, args)
	if err != nil {
		return err
	}
	columns := ofMessage + `, n, kind, rule, flags, confidence, span_start, span_end, c.text, attribute, value, about, asked, rests_on, valid_from, valid_to, wording`
	if whole {
		columns += `, topic, traits`
	}
	query := `SELECT ` + columns + ` FROM claims c JOIN messages m USING (user_id, key) WHERE ` + where + ` ORDER BY key, n`
	return tx.Each(query, args, func(row sqldb.Row) error {
		var (
			c                                                      claim
			n, flags, confidence, start, end, restsOn, from, until int64
			kind, rule, attribute                                  string
			topic, traits                                          []byte
		)
		rest := []any{&n, &kind, &rule, &flags, &confidence, &start, &end, &c.Text, &attribute, &c.Value, &c.About, &c.Asked, &restsOn, &from, &until, &c.Wording}
		if whole {
			rest = append(rest, &topic, &traits)
		}
		if err := scanSaid(row, &c, rest...); err != nil {
			return fmt.Errorf("read the claims of memory %d: %w", c.key, err)
		}
		c.n, c.Kind, c.Rule, c.Attribute = int(n), memory.FactKind(kind), memory.RuleKind(rule), memory.Attribute(attribute)
		c.Flags, c.Confidence, c.RestsOn = claims.Flags(flags), float64(confidence)/100, memory.Key(restsOn)
		c.Sentence, c.From, c.Until, c.links = memory.Span{Start: int(start), End: int(end)}, c.timeAt(from), c.timeAt(until), links[c.claimID]
		c.project = reach(c.Claim, c.project)
		fn(&c, reader.Meaning{Topic: vec.FromBytes(topic), Traits: vec.FromBytes(traits)})
		return nil
	})
}

// timeAt reverses [micros], in c's own offset.
func (c *claim) timeAt(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).In(c.at.Location())
}

// micros stores the zero time as 0.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func readLinks(tx *sqldb.Tx, where string, args []any) (map[claimID][]link, error) {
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

func insertClaim(w *journal.Write, c *claim, m reader.Meaning) error {
	return w.Exec(`INSERT INTO claims (user_id, key, n, kind, rule, flags, confidence, span_start, span_end, text,
		attribute, value, about, asked, rests_on, valid_from, valid_to, wording, topic, traits) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		w.User.ID, c.key, c.n, string(c.Kind), string(c.Rule), int(c.Flags), int(math.Round(100*c.Confidence)), c.Sentence.Start, c.Sentence.End, c.Text,
		string(c.Attribute), c.Value, c.About, c.Asked, c.RestsOn, micros(c.From), micros(c.Until), c.Wording, vec.Bytes(m.Topic), vec.Bytes(m.Traits))
}

func insertLinks(w *journal.Write, from claimID, links []link) error {
	return each.Try(links, func(l link) error {
		return w.Exec(`INSERT INTO claim_links (user_id, key, n, to_key, to_n, relation, score, crowd) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			w.User.ID, from.key, from.n, l.to.key, l.to.n, int(l.Relation), float64(l.Score), int(l.Crowd))
	})
}

func readEpoch(tx *sqldb.Tx, user int64) (int64, error) {
	return sqldb.Optional[int64](tx, `SELECT epoch FROM fact_epochs WHERE user_id = ?`, user)
}

// nextEpoch notes a write to the user's facts, and returns its number.
func nextEpoch(w *journal.Write) (int64, error) {
	return sqldb.One[int64](w.Tx, `INSERT INTO fact_epochs (user_id, epoch) VALUES (?, 1)
		ON CONFLICT (user_id) DO UPDATE SET epoch = fact_epochs.epoch + 1 RETURNING epoch`, w.User.ID)
}

// FactEpochs returns, for each of o's users who has claims, a number that
// changes whenever their facts may have.
func FactEpochs(tx *sqldb.Tx, o journal.Owners) (map[int64]int64, error) {
	where, args := o.Where()
	epochs := map[int64]int64{}
	return epochs, tx.Each(`SELECT user_id, epoch FROM fact_epochs WHERE `+where, args, sqldb.Two(func(user, epoch int64) { epochs[user] = epoch }))
}
