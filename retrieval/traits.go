package retrieval

import (
	"math/bits"
	"strings"
	"sync"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
)

// cues is a set of kinds of English word.
type cues uint8

const (
	cueFirstPerson cues = 1 << iota
	cueSecondPerson
	cueThirdPerson
	cuePreference
	cueTime
	cueNumber
)

var cueWords = sync.OnceValue(func() map[string]cues {
	table := map[string]cues{}
	for cue, words := range map[cues]string{
		cueFirstPerson:  `i my me mine myself we our us im ive`,
		cueSecondPerson: `you your yours yourself`,
		cueThirdPerson:  `he him his she her hes shes`,
		cuePreference: `prefer prefers preferred preference preferences favorite favourite love loves enjoy enjoys adore fan
			dislike dislikes hate hates detest despise loathe averse aversion avoid avoids refuse never only exclusively strictly
			strict always cannot cant dont wont allergic allergy intolerant rather interested`,
		cueTime: `yesterday today tonight tomorrow ago last next recently lately since week weeks weekend month months year years
			monday tuesday wednesday thursday friday saturday sunday january february march april june july august september
			october november december summer winter autumn`,
		cueNumber: `two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty hundred thousand
			million dozen twice second third fourth fifth couple half`,
	} {
		for w := range strings.FieldsSeq(words) {
			table[w] |= cue
		}
	}
	return table
})

func cuesOf(spelling string) cues {
	if '0' <= spelling[0] && spelling[0] <= '9' {
		return cueNumber
	}
	return cueWords()[spelling]
}

// traits describes a text apart from any query.
type traits struct {
	terms        int32 // words that are not stopwords
	cues         cues
	firstPerson  uint8 // counts, up to 255
	secondPerson uint8
	names        uint8
	asks         float32 // the share of the text that is questions
	sketch       sketch
}

// A sketch has a bit for each term of a text, by its hash.
type sketch [sketchWords]uint64

const sketchWords = 8

// freshAfter estimates the share of a text's terms that two others lack: a turn
// that brings something up is worth more than one that echoes it.
func (k *sketch) freshAfter(a, b *sketch) float32 {
	var fresh, all, taken int
	for i := range k {
		fresh += bits.OnesCount64(k[i] &^ a[i] &^ b[i])
		all += bits.OnesCount64(k[i])
		taken += bits.OnesCount64(a[i] | b[i])
	}
	free := 1 - float32(taken)/(64*sketchWords+1) // the chance that a new term looks new
	return min(1, float32(fresh)/free/float32(all+1))
}

// overlap estimates the share of two texts' terms that both hold.
func (k *sketch) overlap(other *sketch) float32 {
	var both, either int
	for i := range k {
		both, either = both+bits.OnesCount64(k[i]&other[i]), either+bits.OnesCount64(k[i]|other[i])
	}
	return float32(both) / float32(max(either, 1))
}

// traitsOf also yields the words of s that are no stopwords.
func traitsOf(s string, yield func(*word)) traits {
	var t traits
	var first, second int
	text.EachWord(s, func(spelling []byte) {
		w := wordOf(spelling)
		if w.stem != "" {
			yield(w)
			t.terms++
			t.sketch[w.hash/64%sketchWords] |= 1 << (w.hash % 64)
		}
		t.cues |= w.cues
		if w.cues&cueFirstPerson != 0 {
			first++
		} else if w.cues&cueSecondPerson != 0 {
			second++
		}
	})
	names, asked := scanPunctuation(s)
	t.firstPerson, t.secondPerson, t.names = uint8(min(first, 255)), uint8(min(second, 255)), uint8(min(names, 255))
	t.asks = float32(asked) / float32(max(len(s), 1))
	return t
}

// scanPunctuation counts the capitalized words that follow a word in lower
// case, which leaves out most names used to address someone, and the bytes that
// stand in questions.
func scanPunctuation(s string) (names, asked int) {
	start, wordStart := 0, 0
	for i, r := range s {
		switch r {
		case '?', '？', '؟':
			asked += i + 1 - start
			start = i + 1
		case '.', '!', '\n', '。', '！', '।':
			start = i + 1
		case ' ':
			if i > wordStart && i+2 < len(s) && isLower(s[wordStart]) && isLower(s[i-1]) &&
				(s[i+1] == '"' || 'A' <= s[i+1] && s[i+1] <= 'Z' && s[i+1] != 'I' || s[i+1] == 'I' && isLower(s[i+2])) {
				names++
			}
			wordStart = i + 1
		}
	}
	return names, asked
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

// has returns 1 if the text holds a word with this cue, and 0 if not.
func (t *traits) has(cue cues) float32 { return t.cues.has(cue) }

func (c cues) has(cue cues) float32 { return vec.Bit[float32](c&cue != 0) }
