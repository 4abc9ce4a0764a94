package retrieval

import (
	"hash/crc32"
	"math"
	"runtime"
	"sync"

	"github.com/rem-rag/remrag/internal/reader/text"
)

type termID int32

const (
	// noTerm stands for a stopword, or a term of a query that no memory has had.
	noTerm termID = -1
	// unnumbered stands for a term of a text that is outside the index.
	unnumbered termID = math.MaxInt32
)

// A word is what the index knows of one spelling.
type word struct {
	term termID
	cues cues
	hash uint16 // of the stem
}

// A vocabulary numbers terms, and remembers each word so that it is stemmed once.
type vocabulary struct {
	words map[string]word
	terms map[string]termID
}

// describe returns a word's stem, which is empty for a stopword, and all that
// can be known of it but its term.
func describe(spelling string) (string, word) {
	w := word{term: noTerm, cues: cuesOf(spelling)}
	if text.IsStopword(spelling) {
		return "", w
	}
	stem := text.Stem(spelling)
	w.hash = uint16(crc32.ChecksumIEEE([]byte(stem)))
	return stem, w
}

// eachTerm yields the terms of a text that is in the index.
func (v *vocabulary) eachTerm(s string, yield func(termID)) {
	text.EachWord(s, func(spelling []byte) {
		if w, known := v.words[string(spelling)]; known && w.term != noTerm {
			yield(w.term)
		}
	})
}

// An analyzer reads texts on one goroutine. It numbers the words that are new
// to the vocabulary by itself, as terms below noTerm, until they are adopted.
type analyzer struct {
	vocab   *vocabulary
	fresh   map[string]word
	pending []freshWord
	terms   []termID // of all its entries, end to end
}

type freshWord struct {
	spelling, stem string
	word
}

func (r *analyzer) lookup(spelling []byte) word {
	if w, ok := r.vocab.words[string(spelling)]; ok {
		return w
	}
	if w, ok := r.fresh[string(spelling)]; ok {
		return w
	}
	f := freshWord{spelling: string(spelling)}
	f.stem, f.word = describe(f.spelling)
	w := f.word
	if f.stem != "" {
		w.term = noTerm - 1 - termID(len(r.pending))
	}
	r.fresh[f.spelling], r.pending = w, append(r.pending, f)
	return w
}

func (r *analyzer) read(entries []*entry) {
	r.fresh, r.pending, r.terms = map[string]word{}, r.pending[:0], r.terms[:0]
	for _, e := range entries {
		e.traits = traitsOf(e.Text, func(spelling []byte) word {
			w := r.lookup(spelling)
			if w.term != noTerm {
				r.terms = append(r.terms, w.term)
			}
			return w
		})
		text.EachWord(e.Gist, func(spelling []byte) {
			if w := r.lookup(spelling); w.term != noTerm {
				r.terms, e.traits.terms = append(r.terms, w.term), e.traits.terms+1
			}
		})
	}
}

// adopt adds the analyzer's new words to the vocabulary and renumbers its terms.
func (r *analyzer) adopt() {
	adopted := make([]termID, len(r.pending))
	for i, f := range r.pending {
		term, known := r.vocab.terms[f.stem]
		if f.stem == "" {
			term = noTerm
		} else if !known {
			term = termID(len(r.vocab.terms))
			r.vocab.terms[f.stem] = term
		}
		adopted[i], r.vocab.words[f.spelling] = term, word{term, f.cues, f.hash}
	}
	for i, term := range r.terms {
		if term < noTerm {
			r.terms[i] = adopted[noTerm-1-term]
		}
	}
}

// analyze sets the traits of entries, on all cores, and calls add with each
// one's terms in turn. It works in rounds, so that later ones find most words known.
func (v *vocabulary) analyze(entries []*entry, add func(*entry, []termID)) {
	const batchSize = 256
	analyzers := make([]analyzer, min(runtime.GOMAXPROCS(0), (len(entries)+batchSize-1)/batchSize))
	batches := make([][]*entry, len(analyzers))
	for len(entries) > 0 {
		var wg sync.WaitGroup
		for i := range analyzers {
			n := min(batchSize, len(entries))
			batches[i], entries = entries[:n], entries[n:]
			analyzers[i].vocab = v
			if i == len(analyzers)-1 {
				analyzers[i].read(batches[i])
			} else {
				wg.Go(func() { analyzers[i].read(batches[i]) })
			}
		}
		wg.Wait()
		for i := range analyzers {
			analyzers[i].adopt()
			terms := analyzers[i].terms
			for _, e := range batches[i] {
				add(e, terms[:e.traits.terms])
				terms = terms[e.traits.terms:]
			}
		}
	}
}
