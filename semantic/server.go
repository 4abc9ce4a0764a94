package semantic

import (
	"context"

	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Server holds the vectors of all users, and answers as a [Scan] of each
// would. Package semantic/qdrant makes one. An outage is a [memory.ErrUnavailable].
type Server interface {
	// Width returns that of the index's vectors, or 0 if there is no index.
	Width(ctx context.Context) (int, error)
	Create(ctx context.Context, width int) error
	// Destroy removes the index, if there is one.
	Destroy(ctx context.Context) error

	// Apply returns [memory.ErrNotFound] if there are passages and no index to hold them.
	Apply(ctx context.Context, changes []Change) error
	// Drop removes all of a user's passages.
	Drop(ctx context.Context, user int64) error

	// Search returns the limit passages closest to query, best first, or
	// [memory.ErrNotFound] if there is no index.
	Search(ctx context.Context, user int64, query []int8, filter memory.Filter, limit int) ([]memory.Match, error)
	// Each calls fn for every passage of every user.
	Each(ctx context.Context, fn func(user int64, key memory.Key, span memory.Span)) error
}

// A Change replaces all that some keys of one user hold.
type Change struct {
	Tenant string
	User   int64
	Keys   []memory.Key
	// Encodings is what those keys hold now. A key that has none holds nothing.
	Encodings []Encoding
}

// Width returns that of the record's vectors, or 0 if it has none.
func Width(tx *sqldb.Tx) (int, error) {
	packed, err := sqldb.Optional[[]byte](tx, `SELECT passages FROM encodings WHERE length(passages) > 0 LIMIT 1`)
	if packed == nil {
		return 0, err
	}
	passages, err := unpackPassages(packed)
	if err != nil {
		return 0, err
	}
	return len(passages[0].Vector), nil
}
