// Package each goes through lists, whole or a page at a time.
package each

import (
	"cmp"
	"iter"
	"slices"

	"github.com/rem-rag/remrag/memory"
)

// Map returns what fn makes of each item, in order. The result is never nil.
func Map[T, U any](items []T, fn func(T) U) []U {
	made := make([]U, len(items))
	for i, item := range items {
		made[i] = fn(item)
	}
	return made
}

// TryMap is [Map] for a function that may fail. It stops at the first error.
func TryMap[T, U any](items []T, fn func(T) (U, error)) (made []U, err error) {
	made = make([]U, len(items))
	for i, item := range items {
		if made[i], err = fn(item); err != nil {
			return nil, err
		}
	}
	return made, nil
}

// Found returns the values of those keys that byKey has, in their order. The result is never nil.
func Found[K comparable, V any](keys []K, byKey map[K]V) []V {
	found := make([]V, 0, len(keys))
	for _, key := range keys {
		if value, ok := byKey[key]; ok {
			found = append(found, value)
		}
	}
	return found
}

// Where returns, in a new list, the items for which keep is true. It is nil if there are none.
func Where[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Count returns for how many items holds is true.
func Count[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		if holds(item) {
			n++
		}
	}
	return n
}

// Sum adds up what fn makes of each item, in order.
func Sum[T any, N int | int64 | float32 | float64](items []T, fn func(T) N) (sum N) {
	for _, item := range items {
		sum += fn(item)
	}
	return sum
}

// Set returns the items as a set.
func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// By returns the items under their keys. Of those that share one, it has the last.
func By[T any, K comparable](items []T, key func(T) K) map[K]T {
	byKey := make(map[K]T, len(items))
	for _, item := range items {
		byKey[key(item)] = item
	}
	return byKey
}

// Distinct returns, in a new list, the items sorted and without repeats.
func Distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// AppendNew appends those of the items that list does not hold yet.
func AppendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Try calls fn with each item in order, and stops at its first error.
func Try[T any](items []T, fn func(T) error) error {
	for _, item := range items {
		if err := fn(item); err != nil {
			return err
		}
	}
	return nil
}

// Page returns the items of all the pages that get gives, by following their cursors.
func Page[T any](get func(memory.Paging) (memory.Page[T], error)) (items []T, err error) {
	for paging := (memory.Paging{Limit: 1000}); ; {
		page, err := get(paging)
		items = append(items, page.Items...)
		if paging.Cursor = page.Next; err != nil || page.Next == "" {
			return items, err
		}
	}
}

// Runs cuts items into consecutive runs. Each ends once it has count items, or their sizes add up to total.
func Runs[T any](items []T, count, total int, size func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		from, sum := 0, 0
		for i, item := range items {
			if sum += size(item); i+1-from < count && sum < total && i+1 < len(items) {
				continue
			}
			if !yield(items[from : i+1 : i+1]) {
				return
			}
			from, sum = i+1, 0
		}
	}
}
