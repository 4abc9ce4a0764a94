package redact

import (
	"slices"
	"strings"
)

// A name is what a word says about the value that follows it.
type name uint8

const (
	ordinary     name = iota
	passwordName      // any value is secret
	keyName           // only one that no person would write: "the key is patience"
	schemeName        // "Bearer", whose value follows after a space
	digestName        // "commit": what looks random after it is no secret
)

func endsWith(word string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool {
		return len(word) >= len(suffix) && strings.EqualFold(word[len(word)-len(suffix):], suffix)
	})
}

// classify reads a word or an identifier such as DB_PASSWORD by its end.
func classify(word string) name {
	if len(word) < 3 {
		return ordinary
	}
	if word == "SSHPASS" || word == "REDISCLI_AUTH" || strings.HasSuffix(word, "_PW") {
		return passwordName
	}
	switch word[len(word)-1] | 0x20 {
	case 'd':
		if endsWith(word, "password", "passwd", "_pwd") || word != "PWD" && strings.EqualFold(word, "pwd") {
			return passwordName
		}
	case 'e':
		if endsWith(word, "passphrase", "passcode") {
			return passwordName
		}
	case 's':
		if strings.HasSuffix(word, "_PASS") || endsWith(word, "db_pass") {
			return passwordName
		}
		if endsWith(word, "credentials") {
			return keyName
		}
	case 'y', 'n', 't':
		if endsWith(word, "key", "token", "secret") {
			return keyName
		}
		if endsWith(word, "commit", "revision") {
			return digestName
		}
	case 'r', 'c':
		if strings.EqualFold(word, "bearer") || word == "Basic" {
			return schemeName
		}
	case 'h', 'a', 'm', '6':
		if endsWith(word, "hash", "sha", "checksum", "sha256") {
			return digestName
		}
	}
	return ordinary
}

// A link is how a name is joined to its value.
type link uint8

const (
	unlinked link = iota
	byEquals      // password=x, --password x
	byColon       // password: x
	byVerb        // the password is x
	bySpace       // with password x
)

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

// judgedBytes is how much of a value decides whether it is secret. The bound keeps
// the scan linear where one name stands inside another's value.
const judgedBytes = 80

// assigned takes the value that is given to the name s[i:end].
func assigned(s string, i, end int, n name) finding {
	how, at := linkAfter(s, end)
	if how == bySpace && strings.HasPrefix(s[i:end], "--") {
		how = byEquals
	}
	if how == unlinked || at == len(s) {
		return finding{}
	}
	kind := judge(s[:min(len(s), at+judgedBytes)], i, end, at, n, how)
	if kind == "" {
		return finding{}
	}
	start, stop, _ := valueAt(s, at, how)
	return finding{start, stop, kind}
}

// judge returns the kind of secret that the value from at is, or "".
func judge(s string, i, end, at int, n name, how link) string {
	start, stop, quoted := valueAt(s, at, how)
	value := s[start:stop]
	if placeholder(value) || !quoted && expression(value) {
		return ""
	}
	quoted = quoted || isQuote(s[at]) && len(s) == at+judgedBytes
	if n != passwordName {
		// A name such as API_KEY says more than the bare word "key" does.
		explicit := (how == byEquals || how == byColon) && credentialName(s[i:end])
		switch {
		case len(value) < 8, strings.ContainsAny(value, " \t"), strings.Contains(value, "://"):
		case isUUID(value) && endsWith(s[i:end], "key") && !explicit && !endsWith(s[:i], "api "):
		case explicit && unusual(value), len(value) >= shortestToken && random(value),
			n == schemeName && len(value) >= 12 && changes(value) >= 4:
			return Token
		}
		return ""
	}
	rest := strings.TrimLeft(s[stop:min(len(s), stop+8)], " \t")
	last := rest == "" || strings.IndexByte(".,;!\r\n", rest[0]) >= 0 || strings.HasPrefix(rest, "and ")
	switch {
	case how == bySpace && (!unusual(value) || len(value) < 6 || strings.ContainsAny(value, " \t")):
	case how == byEquals && s[end] != ' ', quoted, unusual(value) && len(value) >= 4, last && !describes(value):
		return Password
	}
	return ""
}

func isUUID(value string) bool { return len(value) == 36 && strings.Count(value, "-") == 4 }

func credentialName(word string) bool {
	word = strings.ReplaceAll(strings.ReplaceAll(word, "_", ""), "-", "")
	return endsWith(word, "secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "accountkey", "authkey")
}

// linkAfter reads what follows a name, and returns where the value starts.
func linkAfter(s string, end int) (link, int) {
	i := run(s, end, func(c byte) bool { return isQuote(c) || c == '\\' || c == '*' })
	i = run(s, i, isBlank)
	for _, sign := range [...]string{"==", ":=", "=>", "=", ":"} {
		if !strings.HasPrefix(s[i:], sign) {
			continue
		}
		start := run(s, i+len(sign), func(c byte) bool { return isBlank(c) || c == '\\' })
		if strings.HasPrefix(s[start:], "** ") { // **Password:** x
			start += len("** ")
		}
		if sign == ":" {
			return byColon, start
		}
		return byEquals, start
	}
	if i == end || !isBlank(s[i-1]) {
		return unlinked, 0
	}
	// "The password for the office router is now x", "set the password to x".
	first := s[i:run(s, i, isLetter)]
	reach := 1
	if slices.Contains([]string{"for", "to", "on", "of", "at"}, first) {
		reach = 6
	}
	for at := i; reach > 0; reach-- {
		stop := run(s, at, func(c byte) bool { return isWord(c) || c == '\'' })
		if word := s[at:stop]; word == "is" || word == "was" || strings.HasPrefix(s[stop:], ": ") && at > i {
			start := run(s, stop, func(c byte) bool { return isBlank(c) || c == ':' })
			for _, filler := range [...]string{"now ", "still ", "just "} {
				if strings.HasPrefix(s[start:], filler) {
					start += len(filler)
				}
			}
			return byVerb, start
		}
		if at = run(s, stop, isBlank); at == stop {
			break
		}
	}
	if first == "to" {
		i = run(s, i+len(first), isBlank)
	}
	return bySpace, i
}

// valueAt returns the bounds of the value at i, inside its quotes if it has any.
func valueAt(s string, i int, how link) (start, end int, quoted bool) {
	const longestQuoted = 4096
	if isQuote(s[i]) {
		for end = i + 1; end < min(len(s), i+longestQuoted) && s[end] != '\n'; end++ {
			if s[end] == s[i] && (s[end-1] != '\\' || s[i-1] == '\\') {
				return i + 1, i + 1 + len(strings.TrimSuffix(s[i+1:end], `\`)), true
			}
		}
		i++
	}
	end = run(s, i, func(c byte) bool { return !isSpace(c) && c != '"' && (how != byEquals || c != ';') })
	return i, i + len(strings.TrimRight(s[i:end], ".,;:?)'`")), false
}

// placeholder reports whether value stands for a secret without being one.
func placeholder(value string) bool {
	if strings.Trim(value, "*xX.•") == "" || strings.Contains(value, markerStart) {
		return true
	}
	first, last := value[0], value[len(value)-1]
	variable := first == '$' && run(value, 1, func(c byte) bool { return isUpper(c) || c == '_' }) == len(value)
	return variable || first == '<' && last == '>' || strings.HasPrefix(value, "${") || strings.HasPrefix(value, "{{")
}

// expression reports whether value is code that fetches a secret, or a type.
func expression(value string) bool {
	end := run(value, 0, func(c byte) bool { return isLetter(c) || c == '_' || c == '.' })
	if end > 0 && end < len(value) {
		return value[end] == '(' || value[end] == '['
	}
	return end > 0 && (classify(value) != ordinary || slices.Contains([]string{"null", "nil", "none", "true", "false", "str", "string"}, strings.ToLower(value)))
}

// unusual reports whether value is anything but a plain word.
func unusual(value string) bool {
	return changes(value) > 0 || strings.ContainsAny(strings.TrimRight(value, "!"), "0123456789!@#$%^&+=_~")
}

// describes reports whether word says what a password is like, not what it is.
func describes(word string) bool {
	return len(word) < 5 || endsWith(word, "ed", "ing", "ble", "ful", "less", "ive", "ous", "ly", "ant", "ent", "where", "al", "ic") ||
		slices.Contains([]string{
			"wrong", "right", "correct", "incorrect", "invalid", "valid", "strong", "short", "secure", "insecure", "unsafe",
			"blank", "empty", "reset", "secret", "private", "unique", "simple", "complex", "forgotten", "stolen", "broken",
			"unknown", "hidden", "there", "below", "above", "mandatory", "necessary", "temporary", "rubbish", "garbage", "great",
		}, strings.ToLower(word))
}
