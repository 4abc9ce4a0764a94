package consolidation

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// twinCosine is how close the vectors of two wordings must be for them to merge.
const twinCosine = 0.9

// filler holds the words that a restatement may add or drop.
var filler = []string{"a", "an", "the", "really", "just", "actually", "very", "please", "definitely", "honestly", "oh", "well", "um"}

// Print is the same for messages that may be duplicates: those from one voice,
// in one scope, with the same words in the same order, but for case, punctuation,
// filler and the endings -s and -ing. So numbers, names and negations must agree.
func Print(m memory.Message) int64 {
	h := fnv.New64a()
	for _, part := range [...]string{scopeOf(m), wording(m.Text, true)} {
		_, _ = h.Write([]byte(part)) // a hash never fails
	}
	return int64(h.Sum64())
}

// scopeOf names all that duplicates must share besides their words.
func scopeOf(m memory.Message) string {
	parts := []string{string(m.Role), m.Speaker, string(m.Origin), m.Project, m.Action, m.Outcome}
	return strings.Join(append(parts, slices.Sorted(slices.Values(m.Tags))...), "\x00") + "\x00"
}

// maxLoose is the length above which only an exact repeat is a duplicate.
const maxLoose = 1000

func wording(s string, loose bool) string {
	if len(s) > maxLoose {
		return s
	}
	var b strings.Builder
	first := true
	for field := range strings.FieldsSeq(s) {
		// Signs and symbols stay: -5 is not 5, nor C++ C.
		field = strings.TrimLeft(strings.TrimRight(field, `.,!;:"”。！、，`), `"“`)
		word := strings.ReplaceAll(strings.ToLower(field), "’", "'")
		plain := field == word && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) })
		if field == "" {
			continue
		}
		isFiller := loose && (plain || first) && slices.Contains(filler, word)
		if first = false; isFiller {
			continue
		}
		if loose && plain && !text.IsStopword(word) && (strings.HasSuffix(word, "s") || strings.HasSuffix(word, "ing")) {
			word = text.Stem(word)
		}
		b.WriteString(word)
		b.WriteByte(' ')
	}
	return cmp.Or(b.String(), s)
}

// duplicates reports whether b says nothing that a does not.
func duplicates(a, b *Memory) bool {
	switch {
	case scopeOf(a.Message) != scopeOf(b.Message) || !sameFacts(a.Footings, b.Footings):
		return false
	case a.Time.Format(time.DateOnly) != b.Time.Format(time.DateOnly) && namesRelativeDate(b.Text, b.Time):
		return false // "yesterday" is then another day
	case a.Text == b.Text || wording(a.Text, false) == wording(b.Text, false):
		return true
	}
	return wording(a.Text, true) == wording(b.Text, true) && len(a.Passages) > 0 &&
		slices.EqualFunc(a.Passages, b.Passages, func(x, y memory.Passage) bool { return vec.Cosine(x.Vector, y.Vector) >= twinCosine })
}

func namesRelativeDate(s string, at time.Time) bool {
	return slices.ContainsFunc(dates.Find(s, at), func(date dates.Mention) bool { return date.Relative })
}

// sameFacts keeps "I live in Tartu" apart from the same words said after moving back.
func sameFacts(a, b []semantic.Footing) bool {
	return slices.EqualFunc(a, b, func(x, y semantic.Footing) bool { return x.Fact == y.Fact })
}

// maxRivals bounds the distinct messages of one print that each is compared with.
const maxRivals = 4

// merge archives each duplicate in favour of the first that was said, so that a
// query about any past date still finds one.
func (p *planner) merge() {
	byPrint := map[int64][]*Change{}
	for _, c := range p.Changes {
		if !c.Archived {
			print := c.Print
			if print == 0 { // it has been in the archive, and has not been encoded since
				print = Print(c.Message)
			}
			byPrint[print] = append(byPrint[print], c)
		}
	}
	for _, group := range byPrint {
		slices.SortFunc(group, func(a, b *Change) int {
			return cmp.Or(min(b.Worth.Repeats, 1)-min(a.Worth.Repeats, 1), a.Time.Compare(b.Time), cmp.Compare(a.Key, b.Key))
		})
		var survivors []*Change
		for _, c := range group {
			rivals := survivors[max(0, len(survivors)-maxRivals):]
			i := slices.IndexFunc(rivals, func(s *Change) bool { return duplicates(s.Memory, c.Memory) })
			if w := c.Worth; i < 0 || w.Repeats > 0 || w.Pinned || w.Used+w.Restored > 0 || w.Wrong < rivals[i].Worth.Wrong {
				survivors = append(survivors, c)
				continue
			}
			twin := rivals[i]
			c.Twin, c.Left, c.Fades = twin.Key, nil, true
			c.Lost, c.Strength = memory.Span{End: len(c.Text)}, c.Worth.Strength(p.Now)
			twin.Worth.Repeats++
			if c.Time.After(twin.Worth.Said) {
				twin.Worth.Said = c.Time
			}
		}
	}
}
