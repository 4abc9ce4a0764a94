package mcp

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/valid"
)

const (
	// pageChars is the most stored text in one reply.
	pageChars = 10_000
	// handleChars is enough of a memory to tell which line of a block it is.
	handleChars = 60
)

// head returns the first n code points of s.
func head(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}

// pageOf returns the part of s that starts at cursor, and the cursor of the rest,
// if any. A page ends with a line where it can.
func pageOf(s, cursor string) (page, next string, err error) {
	start, err := strconv.Atoi(cmp.Or(cursor, "0"))
	if err != nil || start < 0 || start > 0 && (start >= len(s) || !utf8.RuneStart(s[start])) {
		return "", "", valid.Errorf("cursor", "it is not one that a page gave, or the text has changed; leave it out to start again")
	}
	if page = head(s[start:], pageChars); start+len(page) == len(s) {
		return page, "", nil
	}
	if end := strings.LastIndexByte(page, '\n'); end > len(page)/2 {
		page = page[:end+1]
	}
	return page, strconv.Itoa(start + len(page)), nil
}
