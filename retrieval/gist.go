package retrieval

// Frequencies returns how many memories hold each term, by its stem.
func (x *Index) Frequencies() map[string]int {
	frequencies := make(map[string]int, len(x.vocab.terms))
	for stem, term := range x.vocab.terms {
		if int(term) < len(x.postings) {
			frequencies[stem] = len(x.postings[term])
		}
	}
	return frequencies
}

// In reports whether a sentence makes the statement.
func (s Statement) In(sentence string) bool { return overlaps(sentence, s.Text) }
