package redact

import "strings"

// tokenPrefixes begin the keys of widely used services. What follows must also
// look random, which spares words such as "sk-learn-compatible-models".
var tokenPrefixes = [...]string{
	"sk-", "sk_", "rk_", "pa-", "gsk_", "xai-", "pplx-", "hf_", "r8_", "whsec_", "m0-",
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "npm_", "pypi-", "dckr_pat_",
	"xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "AIza", "GOCSPX-", "dop_v1_", "shpat_", "shpss_",
	"lin_api_", "ntn_", "secret_", "sbp_", "dapi", "ATATT", "PMAK-", "AGE-SECRET-KEY-", "tok_", "key-",
}

// dottedPrefixes begin tokens made of parts with dots between. "eyJ" is a JWT.
var dottedPrefixes = [...]string{"eyJ", "SG.", "ya29.", "hvs."}

const shortestToken = 16

// providerToken takes the word s[i:end] if it has the form of a service's key.
func providerToken(s string, i, end int) finding {
	word := s[i:end]
	if len(word) < shortestToken && !strings.HasPrefix(s[end:], ".") {
		return finding{}
	}
	for _, prefix := range dottedPrefixes {
		if !strings.HasPrefix(s[i:], prefix) {
			continue
		}
		whole := strings.TrimRight(s[i:run(s, i, func(c byte) bool { return isWord(c) || c == '.' })], ".")
		if len(whole) >= 2*shortestToken && strings.Contains(whole, ".") {
			return finding{i, i + len(whole), Token}
		}
	}
	if len(word) < shortestToken {
		return finding{}
	}
	if len(word) == 20 && (strings.HasPrefix(word, "AKIA") || strings.HasPrefix(word, "ASIA")) &&
		run(word, 0, func(c byte) bool { return isUpper(c) || isDigit(c) }) == len(word) {
		return finding{i, end, Token}
	}
	for _, prefix := range tokenPrefixes {
		if rest, ok := strings.CutPrefix(word, prefix); ok && len(rest) >= shortestToken && !wordy(rest) {
			return finding{i, end, Token}
		}
	}
	for _, infix := range [...]string{"_live_", "_test_", "_sk_", "_pat_"} {
		if _, rest, ok := strings.Cut(word, infix); ok && len(rest) >= shortestToken && random(rest) {
			return finding{i, end, Token}
		}
	}
	return finding{}
}

// wordy reports whether s is short words and numbers with "-" or "_" between,
// as a name is and a key is not.
func wordy(s string) bool {
	for part := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == '-' || r == '_' }) {
		if len(part) >= shortestToken || len(part) >= 8 && changes(part) >= 2 {
			return false
		}
	}
	return true
}

// changes counts the places where s goes between letters and digits, or from
// lower to upper case.
func changes(s string) int {
	n := 0
	for i := 1; i < len(s); i++ {
		a, b := s[i-1], s[i]
		if isDigit(a) && isLetter(b) || isLetter(a) && isDigit(b) || isLetter(a) && !isUpper(a) && isUpper(b) {
			n++
		}
	}
	return n
}

// random reports whether s looks drawn at random and not written by a person.
func random(s string) bool {
	return strings.ContainsAny(s, "0123456789") && changes(s) >= max(4, len(s)/6)
}

// randomString takes a long random string at i that is no part of a path or a
// URL. A commit hash and a UUID need more than a nearby word to count as keys.
func randomString(s string, i int) finding {
	if i > 0 && (s[i-1] == '/' || s[i-1] == '.' || s[i-1] == '+') {
		return finding{}
	}
	end := run(s, i, isBase64)
	word := s[i:end]
	hex := run(word, 0, func(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 6 || c == '-' }) == len(word)
	if len(word) < 24 || !random(word) || hex && (len(word) == 36 || len(word) == 40) {
		return finding{}
	}
	return finding{i, run(s, end, func(c byte) bool { return c == '=' }), Token}
}

// isGenericPrefix reports whether s starts as ids that are no secret often do.
func isGenericPrefix(s string) bool {
	return strings.HasPrefix(s, "key-") || strings.HasPrefix(s, "pa-") || strings.HasPrefix(s, "m0-") ||
		strings.Contains(s, "_test_") && !strings.HasPrefix(s, "sk_") || strings.Contains(s, "_live_") && !strings.HasPrefix(s, "sk_")
}
