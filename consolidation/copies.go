package consolidation

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Copies are the messages that would still hold the words of some others, were those erased. Each list is in order of arrival.
type Copies struct{ Duplicates, Echoes []memory.Key }

// FindCopies reads all of a user's text, the archive included, for the copies of some messages.
func FindCopies(tx *sqldb.Tx, user journal.User, facts semantic.Views, keys []memory.Key) (copies Copies, err error) {
	messages, err := episodic.Several(tx, user, keys)
	if err != nil || len(messages) == 0 {
		return copies, err
	}
	originals := each.Map(messages, func(m memory.Episode) *original { return newOriginal(m, facts.Footings(m.Key)) })
	sieve, going := newSieve(originals), each.Set(keys)
	suspects := map[memory.Key][]*original{}
	err = episodic.EachText(tx, user.ID, func(key memory.Key, said string) {
		if found := sieve.sift(said); len(found) > 0 && !going[key] {
			suspects[key] = found
		}
	})
	if err != nil {
		return copies, err
	}
	if messages, err = episodic.Several(tx, user, slices.Sorted(maps.Keys(suspects))); err != nil {
		return copies, err
	}
	sayings := each.Map(originals, func(o *original) saying { return saying{o.Episode, o} })
	for _, m := range messages {
		words := wordsOf(m.Text)
		if i := slices.IndexFunc(suspects[m.Key], func(o *original) bool { return o.duplicatedBy(m, words) }); i >= 0 {
			copies.Duplicates, sayings, going[m.Key] = append(copies.Duplicates, m.Key), append(sayings, saying{m, suspects[m.Key][i]}), true
		} else if slices.ContainsFunc(suspects[m.Key], func(o *original) bool { return o.echoedBy(m, words) || o.withheldFrom(m, words, facts) }) {
			copies.Echoes = append(copies.Echoes, m.Key)
		}
	}
	for _, s := range sayings {
		replies, err := episodic.Replies(tx, user, s.Episode)
		if err != nil {
			return copies, err
		}
		for _, reply := range replies {
			if !going[reply.Key] && s.of.answeredBy(termsOf(reply.Text)) {
				copies.Echoes = append(copies.Echoes, reply.Key)
			}
		}
	}
	copies.Echoes = each.Distinct(copies.Echoes)
	return copies, nil
}

// A saying is a message that has the words of an original.
type saying struct {
	memory.Episode
	of *original
}

// An original is a message whose copies are sought.
type original struct {
	memory.Episode
	words   words
	phrases []phrase
}

// words is a text as it is compared.
type words struct {
	whole     string
	sentences []string   // the wording of each
	terms     [][]string // of each sentence
}

func wordsOf(said string) words {
	w := words{whole: looseWording(said)}
	for _, span := range text.Sentences(said) {
		sentence := said[span.Start:span.End]
		w.sentences, w.terms = append(w.sentences, looseWording(sentence)), append(w.terms, termsOf(sentence))
	}
	return w
}

// looseWording disregards case altogether, which a merge may not.
func looseWording(said string) string { return wording(strings.ToLower(said), true) }

// termsOf returns the telling terms of a text, sorted.
func termsOf(said string) []string {
	var terms []string
	text.EachWord(said, func(word []byte) {
		if w := string(word); !text.IsStopword(w) && !slices.Contains(filler, w) {
			terms = append(terms, text.Stem(w))
		}
	})
	return each.Distinct(terms)
}

// A phrase is a sentence or a fact of an original, by its terms.
type phrase struct {
	terms []string
	// core is those that a repetition must have: a fact's value, or else the numbers.
	core []string
	// unique is set if the core alone gives the fact away, as an address does, and hidden if its speaker asked for it to be forgotten.
	unique, hidden bool
}

// leastTerms is how many terms it takes for a sentence that states no fact to be more than a commonplace.
const leastTerms = 3

func newOriginal(m memory.Episode, footings []semantic.Footing) *original {
	o := &original{Episode: m, words: wordsOf(m.Text)}
	for _, span := range text.Sentences(m.Text) {
		terms, before := termsOf(m.Text[span.Start:span.End]), len(o.phrases)
		for _, f := range footings {
			if value := termsOf(f.Value); f.Start < span.End && span.Start < f.End && len(value) > 0 && held(value, terms) == len(value) {
				o.phrases = append(o.phrases, phrase{terms, value, f.Attribute.Identifies(), f.Status == memory.FactHidden})
			}
		}
		if len(o.phrases) == before && len(terms) > 0 {
			numbers := each.Where(terms, func(term string) bool { return len(term) > 2 && strings.ContainsFunc(term, unicode.IsDigit) })
			o.phrases = append(o.phrases, phrase{terms: terms, core: numbers})
		}
	}
	return o
}

// held counts the terms that a sorted list has too.
func held(terms, sorted []string) int {
	return each.Count(terms, func(term string) bool {
		_, found := slices.BinarySearch(sorted, term)
		return found
	})
}

// needed returns how many of p's terms a sentence must have to repeat it out of context. That may be more than p has.
func (p phrase) needed() int {
	switch {
	case p.unique:
		return len(p.core)
	case len(p.core) > 0:
		return max(len(p.core)+1, (len(p.terms)+1)/2)
	}
	return max(leastTerms, (2*len(p.terms)+2)/3)
}

func (p phrase) repeatedIn(sentence []string) bool {
	return held(p.core, sentence) == len(p.core) && held(p.terms, sentence) >= p.needed()
}

// duplicatedBy reports whether the same voice says o again in m: alone or, unless o is a commonplace, among other things.
func (o *original) duplicatedBy(m memory.Episode, w words) bool {
	if m.Speaker != o.Speaker || byPerson(m.Message) != byPerson(o.Message) {
		return false
	}
	telling := slices.ContainsFunc(o.phrases, func(p phrase) bool { return len(p.core) > 0 || len(p.terms) >= leastTerms })
	return w.whole == o.words.whole || telling && !slices.ContainsFunc(o.words.sentences, func(s string) bool { return !slices.Contains(w.sentences, s) })
}

// echoedBy reports whether m is no person's, is said after o, and has a sentence that repeats one of o's.
func (o *original) echoedBy(m memory.Episode, w words) bool {
	if o.Role == memory.RoleAssistant || m.Role == memory.RoleUser && m.Origin != memory.OriginNote || m.Time.Before(o.Time) {
		return false
	}
	return slices.ContainsFunc(o.phrases, func(p phrase) bool { return slices.ContainsFunc(w.terms, p.repeatedIn) })
}

// withheldFrom reports whether m is kept out of blocks for repeating a hidden fact of o's. Erasing o alone would bring it back.
func (o *original) withheldFrom(m memory.Episode, w words, facts semantic.Views) bool {
	return slices.ContainsFunc(o.phrases, func(p phrase) bool {
		return p.hidden && slices.ContainsFunc(w.terms, func(sentence []string) bool { return held(p.core, sentence) == len(p.core) })
	}) && len(facts.Hidden(m)) > 0
}

// answeredBy reports whether a direct reply to o repeats it. That takes less than for any other message: half of a value, or of a sentence.
func (o *original) answeredBy(reply []string) bool {
	return o.Role != memory.RoleAssistant && slices.ContainsFunc(o.phrases, func(p phrase) bool {
		return len(p.core) > 0 && 2*held(p.core, reply) >= len(p.core) || held(p.terms, reply) >= max(2, (len(p.terms)+1)/2)
	})
}

// A sieve tells quickly which originals a text may be a copy of.
type sieve struct {
	// byTerm lists each mesh under so many of its terms that a text which passes it has one of those.
	byTerm map[string][]*mesh
	// byWording holds the originals that have no telling term.
	byWording map[string][]*original
	known     map[string]bool   // every term of a mesh
	termOf    map[string]string // each word that was seen, and its term if that is known
	round     int
}

// A mesh is passed by a text that has enough of its terms.
type mesh struct {
	terms     []string
	needed    int
	originals []*original
	tried     int // the last round in which it was
}

func newSieve(originals []*original) *sieve {
	s := &sieve{byTerm: map[string][]*mesh{}, byWording: map[string][]*original{}, known: map[string]bool{}, termOf: map[string]string{}}
	meshes := map[string]*mesh{}
	for _, o := range originals {
		if len(o.phrases) == 0 {
			s.byWording[o.words.whole] = append(s.byWording[o.words.whole], o)
		}
		for _, p := range o.phrases {
			terms, needed := p.terms, min(p.needed(), len(p.terms))
			if len(p.core) > 0 {
				terms, needed = p.core, len(p.core)
			}
			name := strings.Join(terms, " ")
			m := cmp.Or(meshes[name], &mesh{terms: terms, needed: needed})
			m.needed, m.originals, meshes[name] = min(m.needed, needed), append(m.originals, o), m
		}
	}
	for _, m := range meshes {
		// The longer a term, the fewer texts tend to have it.
		for i, term := range slices.SortedFunc(slices.Values(m.terms), func(a, b string) int { return len(b) - len(a) }) {
			if s.known[term] = true; i <= len(m.terms)-m.needed {
				s.byTerm[term] = append(s.byTerm[term], m)
			}
		}
	}
	return s
}

func (s *sieve) sift(said string) (found []*original) {
	if len(s.byWording) > 0 && len(said) <= maxLoose {
		found = slices.Clip(s.byWording[looseWording(said)])
	}
	var terms []string
	text.EachWord(said, func(word []byte) {
		term, seen := s.termOf[string(word)]
		if !seen {
			if stem := text.Stem(string(word)); s.known[stem] {
				term = stem
			}
			s.termOf[string(word)] = term
		}
		if term != "" {
			terms = append(terms, term)
		}
	})
	terms = each.Distinct(terms)
	s.round++
	for _, term := range terms {
		for _, m := range s.byTerm[term] {
			if m.tried != s.round && held(m.terms, terms) >= m.needed {
				found = append(found, m.originals...)
			}
			m.tried = s.round
		}
	}
	return found
}
