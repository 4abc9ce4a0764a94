package redact

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
)

// argumentStart returns where the value starts of a flag that ends at i.
func argumentStart(s string, i int) int {
	switch rest := s[i:]; {
	case strings.HasPrefix(rest, "="):
		return i + 1
	case strings.HasPrefix(rest, `",`), strings.HasPrefix(rest, `',`): // ["-p", "x"]
		if next := run(s, i+2, isSpace); next < len(s) && isQuote(s[next]) {
			return next
		}
	}
	next := run(s, i, isBlank)
	if strings.HasPrefix(s[next:], "\\\n") {
		return run(s, next+1, isSpace)
	}
	return next
}

// argument takes the argument at i, unless that is a flag or stands for a password without being one.
func argument(s string, i int) finding {
	if strings.HasPrefix(s[i:], `\"`) {
		i++
	}
	if i == len(s) || strings.IndexByte("-`<>|&[", s[i]) >= 0 {
		return finding{}
	}
	const longest = 512
	start, end, quoted := valueAt(s[:min(len(s), i+longest)], i, byEquals)
	value := s[start:end]
	if !quoted {
		value, _, _ = strings.Cut(strings.TrimRight(value, `\`), `\n`) // within JSON
		value, _, _ = strings.Cut(value, "`")
	}
	// A quote that is followed by punctuation closes a string around the command.
	if standsIn(value) || start > i && strings.IndexByte(" ,.;)]}", value[0]) >= 0 {
		return finding{}
	}
	return finding{start, start + len(value), Password}
}

// afterUser narrows f to what follows a user's name and sign.
func afterUser(s string, f finding, sign string) finding {
	user, secret, _ := strings.Cut(s[f.start:f.end], sign)
	if bare := strings.Trim(secret, `'`); standsIn(bare) || strings.HasPrefix(bare, "//") || strings.Contains(user+sign, markerStart) {
		return finding{}
	}
	return finding{f.end - len(strings.TrimPrefix(secret, "'")), f.end, Password}
}

// standsIn is [placeholder] for a shell's argument.
func standsIn(value string) bool {
	if placeholder(value) || slices.Contains([]string{"password", "passwd", "pass", "pwd", "token"}, strings.ToLower(value)) {
		return true
	}
	variable := value[0] == '$' && run(value, 1, func(c byte) bool { return isLetter(c) || c == '_' }) == len(value)
	return variable || len(value) == 2 && value[0] == '$' || strings.HasPrefix(value, "$(") || value[0] == '%' && value[len(value)-1] == '%'
}

// isPorts reports whether value maps ports, as in "docker run --name mysql -p 3306:3306".
func isPorts(value string) bool {
	return strings.Contains(value, ":") && strings.Trim(value, "0123456789.:") == ""
}

// isProse reports whether the word after a flag goes on with a sentence about that flag.
func isProse(word, rest string) bool {
	rest = strings.TrimLeft(rest, " ")
	next := rest[:run(rest, 0, func(c byte) bool { return !isSpace(c) })]
	return text.IsStopword(word) || slices.Contains([]string{"flag", "option", "switch", "argument", "parameter"}, word) ||
		!unusual(word) && text.IsStopword(next) && !slices.Contains([]string{"and", "then", "but", "to"}, next)
}

// goesOn reports whether s, which follows a part of a command, is only more of its arguments.
func goesOn(s string) bool {
	const longestCommand = 8 << 10
	if len(s) > longestCommand {
		return false
	}
	afterFlag := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			if i++; strings.HasPrefix(s[i:], "\\\\n") || strings.HasPrefix(s[i:], "\r\n") {
				i += strings.IndexAny(s[i:], "n\n")
			} else if strings.HasPrefix(s[i:], "n") {
				return false
			}
		case c == '\n', c == ';', c == '|', c == '`', strings.HasPrefix(s[i:], "&&"), strings.HasPrefix(s[i:], ". "):
			return false
		case isQuote(c) && i > 0 && (!isWord(s[i-1]) || afterFlag) && i+1 < len(s) && s[i+1] != ',':
			length := strings.IndexByte(s[i+1:], c)
			if length < 0 {
				return false
			}
			i, afterFlag = i+1+length, false
		case i > 0 && isSpace(s[i-1]) && isWord(c):
			word := s[i:run(s, i, isWord)]
			i += len(word) - 1
			alone := strings.HasPrefix(s[i+1:], " ")
			if alone && !afterFlag && text.IsStopword(word) || alone && slices.Contains([]string{"ssh", "scp", "sftp", "rsync"}, word) {
				return false
			}
			afterFlag = c == '-'
		}
	}
	return true
}
