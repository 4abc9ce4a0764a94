package importer

import (
	"hash/maphash"
	"slices"
)

// A Tally keeps a number for each of millions of keys, in about 15 bytes each.
// It holds hashes of 64 bits in their place. The zero value is empty.
type Tally struct {
	seed    maphash.Seed
	buckets map[uint16][]tallyEntry
}

type tallyEntry struct {
	low   uint32
	value uint32
	high  uint16
}

// Slot returns the number of a user's key, which is 0 at first. It is valid until the next call.
func (t *Tally) Slot(user, key string) *uint32 {
	if t.buckets == nil {
		t.seed, t.buckets = maphash.MakeSeed(), map[uint16][]tallyEntry{}
	}
	sum := maphash.Comparable(t.seed, [2]string{user, key})
	number, entry := uint16(sum>>48), tallyEntry{high: uint16(sum >> 32), low: uint32(sum)}
	bucket := t.buckets[number]
	i := slices.IndexFunc(bucket, func(e tallyEntry) bool { return e.low == entry.low && e.high == entry.high })
	if i < 0 {
		if i = len(bucket); i == cap(bucket) {
			bucket = append(make([]tallyEntry, 0, i+i/4+1), bucket...) // append alone would double it
		}
		bucket = append(bucket, entry)
		t.buckets[number] = bucket
	}
	return &bucket[i].value
}

// Next counts a key, and returns how often it was counted before.
func (t *Tally) Next(user, key string) int {
	slot := t.Slot(user, key)
	*slot++
	return int(*slot - 1)
}
