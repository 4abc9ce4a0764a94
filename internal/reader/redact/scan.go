package redact

import "strings"

// cueReach is how many bytes after a word such as "token" a random-looking
// string is taken to be that token.
const cueReach = 80

func isDigit(c byte) bool  { return c-'0' < 10 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isSpace(c byte) bool  { return c == ' ' || c-'\t' < 5 }
func isWord(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' || c == '-' }
func isBase64(c byte) bool { return isWord(c) || c == '+' || c == '/' }

// run returns the end of the run of bytes from i that pass the test.
func run(s string, i int, test func(byte) bool) int {
	for i < len(s) && test(s[i]) {
		i++
	}
	return i
}

// scan finds the built-in kinds in one pass over the words of s. The findings
// come in order of their start.
func scan(s string) []finding {
	var found []finding
	var named commands
	cueUntil := 0
	for i := 0; i < len(s); {
		if !isWord(s[i]) {
			if strings.HasPrefix(s[i:], markerStart) {
				i = run(s, i+len(markerStart), isWord)
			} else {
				i++
			}
			continue
		}
		end := run(s, i, isWord)
		f := standalone(s, i, end)
		if f.kind == "" {
			f = named.password(s, i, end)
		}
		if f.kind == "" && i < cueUntil {
			f = randomString(s, i)
		}
		if f.kind == "" {
			switch name := classify(s[i:end]); name {
			case ordinary:
			case digestName:
				cueUntil = 0
			default:
				f = assigned(s, i, end, name)
				cueUntil = end + cueReach
			}
		}
		if f.kind != "" {
			// What lies between a name and its value may hold a secret too.
			if f.start > end {
				for _, inner := range scan(s[end:f.start]) {
					found = append(found, finding{end + inner.start, end + inner.end, inner.kind})
				}
			}
			found = append(found, f)
			end = max(end, f.end)
		}
		i = end
	}
	return found
}

// standalone finds a secret that is known by its own form, at the word s[i:end].
func standalone(s string, i, end int) finding {
	switch {
	case strings.HasPrefix(s[end:], "://"):
		return urlSecret(s, end+len("://"))
	case strings.HasSuffix(s[i:end], "--BEGIN"):
		return privateKey(s, i, end)
	case isDigit(s[i]):
		if f := card(s, i); f.kind != "" {
			return f
		}
	}
	return providerToken(s, i, end)
}

// privateKey takes a PEM block. One without its last line ends where its
// base64 does.
func privateKey(s string, i, end int) finding {
	label, _, closed := strings.Cut(s[end:min(len(s), end+48)], "-----")
	if !closed || !strings.Contains(label, "PRIVATE KEY") {
		return finding{}
	}
	end += len(label) + len("-----")
	footer := "-----END" + label + "-----"
	const longestKey = 16 << 10
	if n := strings.Index(s[end:min(len(s), end+longestKey)], footer); n >= 0 {
		return finding{i, end + n + len(footer), PrivateKey}
	}
	for {
		start := run(s, end, func(c byte) bool { return isSpace(c) || c == '\\' })
		next := run(s, start, func(c byte) bool { return isBase64(c) || c == '=' })
		if next-start < 16 {
			return finding{i, end, PrivateKey}
		}
		end = next
	}
}

// urlSecret takes the password of scheme://user:password@host, or the secret
// path of a chat webhook. i is just after the "://".
func urlSecret(s string, i int) finding {
	const longestURL = 2048
	s = s[:min(len(s), i+longestURL)]
	if next := strings.Index(s[i:], "://"); next >= 0 {
		s = s[:i+next]
	}
	url := s[i:run(s, i, func(c byte) bool { return !isSpace(c) && c != '"' && c != '`' })]
	for _, hook := range [...]string{"hooks.slack.com/services/", "discord.com/api/webhooks/"} {
		if start := i + len(hook); strings.HasPrefix(url, hook) && run(s, start, isBase64)-start >= 20 {
			return finding{start, run(s, start, isBase64), Token}
		}
	}
	user, rest, _ := strings.Cut(url, ":")
	at := strings.IndexByte(rest, '@')
	if at <= 0 || strings.ContainsAny(user, "/?#[") {
		return finding{}
	}
	if port := run(rest, 0, isDigit); port > 0 && strings.IndexByte("/?#", rest[port]) >= 0 {
		return finding{} // host:8080/path@version
	}
	// People paste passwords unescaped: the host follows the last "@" before the query.
	host, _, _ := strings.Cut(rest[at:], "?")
	at += strings.LastIndexByte(host, '@')
	if placeholder(rest[:at]) {
		return finding{}
	}
	start := i + len(user) + 1
	if providerToken(s, i, i+len(user)).kind != "" {
		return finding{i, start + at, Token}
	}
	return finding{start, start + at, Password}
}

// card takes a payment card number that starts at i: unbroken or in groups,
// with an issuer's prefix and length, and a right check digit.
func card(s string, i int) finding {
	if i > 1 && (s[i-1] == '.' || s[i-1] == ',') && isDigit(s[i-2]) {
		return finding{} // the fraction of a decimal
	}
	var buf [19]byte
	digits := buf[:0]
	var best finding
	for at := i; ; at++ {
		end := run(s, at, isDigit)
		if n := end - at; n < 3 || len(digits)+n > len(buf) || end < len(s) && isLetter(s[end]) {
			return best
		}
		digits = append(digits, s[at:end]...)
		if issued(digits) && luhn(digits) {
			best = finding{i, end, Card}
		}
		if at = end; at == len(s) || s[at] != ' ' && s[at] != '-' || len(digits) < 4 {
			return best
		}
	}
}

func issued(digits []byte) bool {
	n := len(digits)
	if n < 13 {
		return false
	}
	switch prefix := int(digits[0]-'0')*10 + int(digits[1]-'0'); {
	case prefix/10 == 4:
		return n == 13 || n == 16 || n == 19
	case prefix == 34, prefix == 37:
		return n == 15
	case prefix == 30, prefix == 36, prefix == 38:
		return n == 14
	case prefix/10 == 6, prefix == 35:
		return n >= 16
	default:
		return n == 16 && (prefix/10 == 5 || prefix >= 22 && prefix <= 27)
	}
}

func luhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		d := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d*2/10
		}
		sum += d
	}
	return sum%10 == 0
}
