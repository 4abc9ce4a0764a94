package retrieval

import (
	"hash/crc32"
	"hash/maphash"
	"sync/atomic"

	"github.com/rem-rag/remrag/internal/reader/text"
)

// A word is what is known of one spelling.
type word struct {
	spelling string
	stem     string // "" for a stopword
	cues     cues
	hash     uint16 // of the stem
}

// recentWords spares most words their stemming. A new word takes the place of any with the same hash.
var (
	recentWords [1 << 14]atomic.Pointer[word]
	wordSeed    = maphash.MakeSeed()
)

func wordOf(spelling []byte) *word {
	recent := &recentWords[maphash.Bytes(wordSeed, spelling)%uint64(len(recentWords))]
	if w := recent.Load(); w != nil && w.spelling == string(spelling) {
		return w
	}
	w := &word{spelling: string(spelling)}
	if w.cues = cuesOf(w.spelling); !text.IsStopword(w.spelling) {
		w.stem = text.Stem(w.spelling)
		w.hash = uint16(crc32.ChecksumIEEE([]byte(w.stem)))
	}
	recent.Store(w)
	return w
}

// eachTerm yields the words of a text that are no stopwords.
func eachTerm(s string, yield func(*word)) {
	text.EachWord(s, func(spelling []byte) {
		if w := wordOf(spelling); w.stem != "" {
			yield(w)
		}
	})
}
