package text

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isOneLetter(word []byte) bool {
	r, size := utf8.DecodeRune(word)
	return size == len(word) && unicode.IsLetter(r)
}

// signsLength measures the "+", "++" or "#" that s starts with, if it can end a
// name. It is 0 for an operator, as in "a+b" and "x+1".
func signsLength(s string) int {
	s = s[:min(len(s), len("++")+utf8.UTFMax)]
	rest := strings.TrimLeft(s, "+#")
	signs := s[:len(s)-len(rest)]
	next, _ := utf8.DecodeRuneInString(rest)
	switch {
	case unicode.IsLetter(next) && !paired(next):
	case signs == "++", signs == "#", signs == "+" && !unicode.IsDigit(next):
		return len(signs)
	}
	return 0
}

// symbolNames yields the names in a field that hold a symbol, spelled with it.
func symbolNames(field string, buffer []byte, yield func([]byte)) {
	for i := range len(field) {
		if c := field[i]; c != '.' && c != '+' && c != '#' && c != '&' {
			continue
		}
		if name := symbolName(field, i); name != "" && len(name) <= maxWord {
			yield(bytes.ToLower(append(buffer[:0], name...)))
		}
	}
}

// symbolName returns the name that the symbol at s[i] is part of, or "".
func symbolName(s string, i int) string {
	start, end := i, i+1
	for start > 0 && isLetter(s[start-1]) {
		start--
	}
	for end < len(s) && isLetter(s[end]) {
		end++
	}
	before, after := s[start:i], s[i+1:end]
	if start > 0 && isDigit(s[start-1]) || end < len(s) && isDigit(s[end]) {
		return ""
	}
	switch s[i] {
	case '.':
		previous, _ := utf8.DecodeLastRuneInString(s[:i])
		leads := i == 0 || strings.ContainsRune("/\\(['\"“`*", previous) || paired(previous)
		if len(after) > 1 && (leads || before != "" && after == strings.ToUpper(after)) && !IsStopword(strings.ToLower(after)) {
			return s[i:end]
		}
	case '&':
		if before != "" && after != "" && len(before) <= 2 && len(after) <= 2 {
			return s[start:end]
		}
	default:
		if n := signsLength(s[i:]); len(before) > 1 && n > 0 {
			return s[start : i+n]
		}
	}
	return ""
}
