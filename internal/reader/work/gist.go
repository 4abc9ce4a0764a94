package work

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
)

// sentencesOf returns those of a text in Markdown, without its code and marks. A table's row is one.
func sentencesOf(said string) (sentences []string) {
	inCode, inTable := false, false
	for line := range strings.Lines(said) {
		line = strings.TrimSpace(line)
		heads := !inTable && strings.HasPrefix(line, "|")
		if inTable = strings.HasPrefix(line, "|"); inTable {
			line = strings.ReplaceAll(strings.Trim(line, "| "), " | ", ": ") + ";"
		}
		if strings.HasPrefix(line, "```") {
			inCode = !inCode
		} else if !inCode && !heads {
			heading := strings.HasPrefix(line, "#")
			line = strings.TrimLeft(strings.ReplaceAll(line, "**", ""), "#>-*• ")
			if heading && !strings.HasSuffix(line, ":") {
				line += ":"
			}
			for _, span := range text.Sentences(line) {
				if sentence := line[span.Start:span.End]; saysAnything(sentence) {
					sentences = append(sentences, sentence)
				}
			}
		}
	}
	return sentences
}

func sentencesIn(replies []*step) []string {
	return slices.Concat(each.Map(replies, func(reply *step) []string { return sentencesOf(reply.Text) })...)
}

// quotedPath is a file's path in Markdown.
var quotedPath = regexp.MustCompile("`[^` ]+/[^` ]+`")

// saysAnything reports whether a sentence has words, and more than a label if it lists files.
func saysAnything(sentence string) bool {
	rest := quotedPath.ReplaceAllString(sentence, "")
	return text.CountWords(rest) > 2 || rest == sentence && text.CountWords(rest) > 0
}

// sharing returns a function that counts the words which a sentence shares with a text.
func sharing(about string) func(sentence string) int {
	wanted := each.Set(text.ContentTerms(about))
	return func(sentence string) int {
		return each.Count(each.Distinct(text.ContentTerms(sentence)), func(term string) bool { return wanted[term] })
	}
}

// gist returns the sentences that fit in limit and say most of a matter.
func gist(sentences []string, about string, limit int) string {
	shared := sharing(about)
	return excerpt(sentences, limit, func(_ int, sentence string) float64 {
		return float64(shared(sentence)) + float64(min(len(text.ContentTerms(sentence)), 12))/4
	})
}

// ends returns how a text starts and ends. A reply leads with its result, and closes with what is left.
func ends(said string, limit int) string {
	sentences := sentencesOf(said)
	return excerpt(sentences, limit, func(i int, _ string) float64 { return -min(float64(i), 2.5*float64(len(sentences)-1-i)+0.5) })
}

// start returns how a text starts.
func start(said string, limit int) string {
	return text.Clip(strings.Join(sentencesOf(said), " "), limit)
}

// excerpt takes the worthiest sentences until one does not fit, and gives them in their own order.
func excerpt(sentences []string, limit int, worth func(int, string) float64) string {
	worths, places := make([]float64, len(sentences)), make([]int, len(sentences))
	for i, sentence := range sentences {
		worths[i], places[i], sentences[i] = worth(i, sentence), i, text.Clip(sentence, limit*2/3)
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(worths[b], worths[a]) })
	for n, i := range places {
		if limit -= utf8.RuneCountInString(sentences[i]) + len(" … "); limit < 0 {
			places = places[:n]
			break
		}
	}
	slices.Sort(places)
	var out strings.Builder
	for n, i := range places {
		if n > 0 && places[n-1] != i-1 {
			out.WriteString(" …")
		}
		out.WriteString(" " + sentences[i])
	}
	return strings.TrimSpace(out.String())
}
