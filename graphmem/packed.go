package graphmem

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/memory"
)

// A packed relation is its two entities and then its type. A string is its
// length as a uvarint, then its bytes. An entity is one uvarint: below
// len(kinds), its kind, followed by its name; otherwise len(kinds) plus its place
// among the row's earlier entities, of which the user is always the first.
var kinds = [...]memory.EntityKind{memory.EntitySpeaker, memory.EntityName, memory.EntityRole, memory.EntityGoal, memory.EntityConcept}

var theUser = memory.Entity{Name: memory.UserName, Kind: memory.EntitySpeaker}

func pack(relations []memory.Relation) []byte {
	var b []byte
	seen := []memory.Entity{theUser}
	for _, r := range relations {
		for _, e := range [...]memory.Entity{r.From, r.To} {
			if i := slices.Index(seen, e); i >= 0 {
				b = binary.AppendUvarint(b, uint64(len(kinds)+i))
				continue
			}
			seen = append(seen, e)
			b = appendString(append(b, byte(slices.Index(kinds[:], e.Kind))), e.Name)
		}
		b = appendString(b, r.Type)
	}
	return b
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

var errDamaged = errors.New("they are damaged; restore a backup")

type unpacker struct {
	rest    []byte
	seen    []memory.Entity
	damaged bool
}

func unpack(b []byte) ([]memory.Relation, error) {
	var seen [16]memory.Entity
	u := unpacker{rest: b, seen: append(seen[:0], theUser)}
	var relations []memory.Relation
	for len(u.rest) > 0 && !u.damaged {
		from := u.entity()
		to := u.entity()
		relations = append(relations, memory.Relation{From: from, To: to, Type: u.text()})
	}
	if u.damaged {
		return nil, errDamaged
	}
	return relations, nil
}

// below reads a number, which must be less than limit.
func (u *unpacker) below(limit int) int {
	n, size := binary.Uvarint(u.rest)
	if size <= 0 || n >= uint64(limit) {
		u.damaged = true
		return 0
	}
	u.rest = u.rest[size:]
	return int(n)
}

func (u *unpacker) text() string {
	n := u.below(len(u.rest))
	if n > len(u.rest) {
		u.damaged = true
		return ""
	}
	s := string(u.rest[:n])
	u.rest = u.rest[n:]
	return s
}

func (u *unpacker) entity() memory.Entity {
	n := u.below(len(kinds) + len(u.seen))
	if n >= len(kinds) {
		return u.seen[n-len(kinds)]
	}
	u.seen = append(u.seen, memory.Entity{Name: u.text(), Kind: kinds[n]})
	return u.seen[len(u.seen)-1]
}
