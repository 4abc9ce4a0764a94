package text

import (
	"regexp"
	"strings"
)

var (
	// doubled is a stem whose last letter was doubled before its ending: "stopp", "cancell".
	doubled = regexp.MustCompile(`[^aeiou][aeiou](?:bb|dd|gg|mm|nn|pp|rr|tt)$|[aeiou].*[^aeiou][eo]ll$`)
	// lostE is one that gave up an e: "mov", "enabl", "migrat", "stor".
	lostE = regexp.MustCompile(`(?:[cuv]|[^s]s|[^z]z|[^gn]g|[hr]ang|eng|[^aeiloruwy]l|(?:i|u|cre)at|[pe]let|(?:st|n|pl)or|[vc]it|[mu]ot|com|` +
		`(?:[^aeiou]|[qg]u)(?:[au][^aeiouwxy]|i[^aeioutwxy]|o[bdk])|^[^aeiou]+[aeiouy][^aeiouwxy])$`)
	hissing = regexp.MustCompile(`(?:ss|sh|ch|x|zz|o)es$`)
)

// BaseVerb returns the base form of a verb from [Words]: "move" for "moving". It
// goes by spelling, so it is sometimes a letter out.
func BaseVerb(word string) string {
	if base, ok := irregularForms()[word]; ok {
		return base
	}
	stem := strings.TrimSuffix(word, "ing")
	if stem == word && !strings.HasSuffix(word, "eed") {
		stem = strings.TrimSuffix(word, "ed")
	}
	switch n := len(word); {
	case strings.Contains(" am im is isnt are arent was wasnt were werent been being ", " "+word+" "):
		return "be"
	case word == "has" || word == "had":
		return "have"
	case strings.HasSuffix(word, "ies") || strings.HasSuffix(word, "ied"):
		if n == len("dies") {
			return word[:n-1]
		}
		return word[:n-3] + "y"
	case hissing.MatchString(word):
		return word[:n-2]
	case n > 3 && word[n-1] == 's' && word[n-2] != 's' && word[n-2] != 'u':
		return word[:n-1]
	case stem == word || !strings.ContainsAny(stem, "aeiouy"):
		return word
	case doubled.MatchString(stem):
		return stem[:len(stem)-1]
	case lostE.MatchString(stem):
		return stem + "e"
	}
	return stem
}
