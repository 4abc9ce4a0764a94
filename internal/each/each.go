// Package each goes through lists, whole or a page at a time.
package each

import "github.com/rem-rag/remrag/memory"

// Map returns what fn makes of each item, in order. The result is never nil.
func Map[T, U any](items []T, fn func(T) U) []U {
	made := make([]U, len(items))
	for i, item := range items {
		made[i] = fn(item)
	}
	return made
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
