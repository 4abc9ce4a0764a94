package retrieval

import (
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/rem-rag/remrag/memory"
)

// A Cursor is a place in the results of a search. Scores move as messages arrive,
// so it carries the first page's ranking, and the newest key that page could see.
type Cursor struct {
	criteria uint16 // a digest, to refuse the cursor of another search
	newest   memory.Key
	started  bool
	ranked   []result
	last     result
}

// Start returns the cursor of a first page, which sees the keys up to newest.
// criteria is a digest of what is searched for.
func Start(newest memory.Key, criteria uint16) Cursor {
	return Cursor{criteria: criteria, newest: newest}
}

// Newest returns the last key that the first page could see.
func (c Cursor) Newest() memory.Key { return c.newest }

// String returns c in a form that is safe in a URL.
func (c Cursor) String() string {
	numbers := []int64{int64(c.criteria), int64(c.newest), int64(c.last.rank), c.last.time}
	for _, r := range append([]result{c.last}, c.ranked...) {
		numbers = append(numbers, int64(r.key)<<3|int64(r.warrant))
	}
	var b []byte
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return base64.RawURLEncoding.EncodeToString(b)
}

// ParseCursor reverses [Cursor.String] for a search with the same digest.
func ParseCursor(s string, criteria uint16) (Cursor, error) {
	const header = 4
	errUnknown := errors.New("it is not one that a page gave")
	b, err := base64.RawURLEncoding.DecodeString(s)
	if err != nil {
		return Cursor{}, errUnknown
	}
	var numbers []int64
	for len(b) > 0 {
		n, size := binary.Varint(b)
		if size <= 0 || len(numbers) > header+rankedResults {
			return Cursor{}, errUnknown
		}
		numbers, b = append(numbers, n), b[size:]
	}
	if len(numbers) <= header {
		return Cursor{}, errUnknown
	}
	if numbers[0] != int64(criteria) {
		return Cursor{}, errors.New("it belongs to a search with other criteria")
	}
	var results []result
	for _, n := range numbers[header:] {
		r := result{key: memory.Key(n >> 3), warrant: int(n & 7)}
		if r.warrant >= len(warrants) {
			return Cursor{}, errUnknown
		}
		results = append(results, r)
	}
	results[0].rank, results[0].time = int(numbers[2]), numbers[3]
	return Cursor{criteria: criteria, newest: memory.Key(numbers[1]), started: true, last: results[0], ranked: results[1:]}, nil
}
