package episodic

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// maxSearchTerms is how many of a search's terms count.
const maxSearchTerms = 64

// SearchArchive returns the archived messages that hold any word of query: first
// those with the most and rarest of them, then the shortest. With no query it
// returns all, in order of arrival.
func SearchArchive(tx *sqldb.Tx, user int64, query string) ([]memory.Key, error) {
	archived, err := sqldb.Column[memory.Key](tx, `SELECT key FROM fades WHERE user_id = ? AND prior = 0 ORDER BY key`, user)
	if err != nil || query == "" {
		return archived, err
	}
	terms := text.ContentTerms(query)
	if len(terms) == 0 {
		terms = text.Terms(query)
	}
	terms = terms[:min(len(terms), maxSearchTerms)]
	type hit struct {
		key    memory.Key
		terms  uint64
		length int
		score  float64
	}
	var hits []hit
	bitOf := map[string]uint64{} // so that each word is stemmed once
	err = eachCopy(tx, user, func(key memory.Key, whole string) {
		h := hit{key: key, length: len(whole)}
		text.EachWord(whole, func(word []byte) {
			bit, known := bitOf[string(word)]
			if !known {
				if i := slices.Index(terms, text.Stem(string(word))); i >= 0 {
					bit = 1 << i
				}
				bitOf[string(word)] = bit
			}
			h.terms |= bit
		})
		if _, isArchived := slices.BinarySearch(archived, key); isArchived && h.terms != 0 {
			hits = append(hits, h)
		}
	})
	for i := range terms {
		holders := float64(each.Count(hits, func(h hit) bool { return h.terms>>i&1 != 0 }))
		rarity := math.Log(1 + float64(len(archived))/max(holders, 1))
		for j := range hits {
			hits[j].score += rarity * float64(hits[j].terms>>i&1)
		}
	}
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(cmp.Compare(b.score, a.score), a.length-b.length, cmp.Compare(b.key, a.key))
	})
	return each.Map(hits, func(h hit) memory.Key { return h.key }), err
}

// CheckArchive reads a user's whole archive, and lists what does not agree with their messages.
func CheckArchive(tx *sqldb.Tx, user journal.User) (problems []string, err error) {
	fades, err := ChangedFades(tx, journal.Delta{User: user})
	if err != nil {
		return nil, err
	}
	active := map[memory.Key]string{}
	err = tx.Each(`SELECT key, text FROM messages WHERE user_id = ? AND archived = 1`, []any{user.ID},
		sqldb.Two(func(key memory.Key, text string) { active[key] = text }))
	if err != nil {
		return nil, err
	}
	var twins []memory.Key
	for chunk := range slices.Chunk(fades, 1024) {
		keys := each.Map(chunk, func(f Fade) memory.Key { return f.Key })
		texts, err := Open(tx, user.ID, keys)
		if err != nil {
			return nil, err
		}
		for _, f := range chunk {
			if text, archived := active[f.Key]; !archived {
				problems = append(problems, "a whole message is listed as faded; restore it")
			} else if whole := texts[f.Key]; whole != "" && f.Kept.Fits(whole) && f.Kept.Text(whole) == text {
				delete(active, f.Key)
			}
			if f.Twin != 0 {
				twins = append(twins, f.Twin)
			}
		}
	}
	if len(active) > 0 {
		problems = append(problems, fmt.Sprintf("%d archived messages do not match their originals; restore a backup", len(active)))
	}
	twins = each.Distinct(twins)
	n, err := CountOf(tx, user.ID, twins)
	if err == nil && n < len(twins) {
		problems = append(problems, "duplicates were merged into messages that are missing; restore them")
	}
	return slices.Compact(problems), err
}

// ArchivePage returns up to limit wanted results of [SearchArchive], from a position on. Its cursor is the next position.
func ArchivePage(tx *sqldb.Tx, user journal.User, words string, from, limit int, wanted func(memory.Episode) bool) (memory.Page[memory.Episode], error) {
	page := memory.Page[memory.Episode]{Items: []memory.Episode{}}
	keys, err := SearchArchive(tx, user.ID, words)
	for from < len(keys) && err == nil {
		chunk := keys[from:min(from+limit+1, len(keys))]
		var episodes map[memory.Key]memory.Episode
		episodes, err = ByKey(tx, user, chunk)
		for _, key := range chunk {
			if m, found := episodes[key]; found && wanted(m) {
				if len(page.Items) == limit {
					page.Next = strconv.Itoa(from)
					return page, nil
				}
				page.Items = append(page.Items, m)
			}
			from++
		}
	}
	return page, err
}
