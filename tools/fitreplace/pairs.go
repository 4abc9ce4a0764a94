package main

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// Each file lists personas. In one, "=" starts a matter with an earlier
// statement, ">" is a later one that replaces it, and "+" a later one that
// leaves it true. A persona's matters are unrelated to each other. All are
// model-written and model-labelled.
//
//go:embed pairs/*.txt
var pairFiles embed.FS

type statement struct {
	text   string
	mark   byte // = > or +
	matter int
	vector []int8
	claims []claims.Claim
}

type persona []*statement

func readPersonas() ([]persona, error) {
	names, err := fs.Glob(pairFiles, "pairs/*.txt")
	if err != nil {
		return nil, err
	}
	var personas []persona
	matter := 0
	for _, name := range names {
		content, err := pairFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		for i, line := range strings.Split(string(content), "\n") {
			switch {
			case line == "":
			case line[0] == '#':
				personas = append(personas, nil)
			case len(personas) == 0 || len(line) < 3 || !strings.Contains("=>+", line[:1]):
				return nil, fmt.Errorf("%s:%d: want #, =, > or + and a space", name, i+1)
			default:
				if line[0] == '=' {
					matter++
				}
				s := &statement{text: varyNow(line[2:], line[0], i), mark: line[0], matter: matter}
				s.claims = claims.Extract(memory.Message{Text: s.text})
				personas[len(personas)-1] = append(personas[len(personas)-1], s)
			}
		}
	}
	return personas, nil
}

// varyNow takes "now" out of some compatible statements and adds it to some
// replacing ones. The files use it far more in the first, as a trap, and a model
// fitted to them as they stand would take it as a sign that nothing changed.
func varyNow(text string, mark byte, line int) string {
	switch {
	case mark == '+' && line%2 == 0:
		return strings.Replace(strings.Replace(text, " now ", " ", 1), " now.", ".", 1)
	case mark == '>' && line%5 == 0 && !strings.Contains(text, "now") && !strings.Contains(text, ",") && strings.HasSuffix(text, "."):
		return strings.TrimSuffix(text, ".") + " now."
	}
	return text
}

func embedAll(ctx context.Context, embedder memory.Embedder, personas []persona) error {
	for _, p := range personas {
		texts := make([]string, len(p))
		for i, s := range p {
			texts[i] = s.text
		}
		vectors, err := embedder.EmbedDocuments(ctx, texts)
		if err != nil {
			return err
		}
		for i, s := range p {
			s.vector = vec.Quantize(vectors[i])
		}
	}
	return nil
}

type label int

const (
	unrelated label = iota
	chatter         // from a chat, and presumed compatible
	compatible
	replaced
)

// A pair is an earlier statement with a later one of the same persona.
type pair struct {
	old, later *statement
	label      label
	persona    int
	// features is nil if the model is not consulted, and so nothing is replaced.
	features *claims.Features
}

func makePairs(personas []persona, withVectors bool) []pair {
	var pairs []pair
	for n, p := range personas {
		for _, old := range p {
			for _, later := range p {
				if old.mark != '=' || later.mark == '=' {
					continue
				}
				next := pair{old: old, later: later, persona: n, features: features(old, later, withVectors)}
				switch {
				case old.matter != later.matter:
				case later.mark == '>':
					next.label = replaced
				default:
					next.label = compatible
				}
				pairs = append(pairs, next)
			}
		}
	}
	return pairs
}

// features describes the first two claims of the statements that the model is consulted on.
func features(old, later *statement, withVectors bool) *claims.Features {
	var oldVector, newVector []int8
	if withVectors {
		oldVector, newVector = old.vector, later.vector
	}
	for _, a := range old.claims {
		for _, b := range later.claims {
			x, y := claims.Prepare(a, "", withVectors), claims.Prepare(b, "", withVectors)
			if f, consulted := claims.Describe(&x, &y, vec.Cosine(oldVector, newVector)); consulted {
				return f
			}
		}
	}
	return nil
}
