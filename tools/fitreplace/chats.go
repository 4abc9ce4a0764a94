package main

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

// readChats returns the claims of each user of a gzipped JSON Lines file of messages.
func readChats(ctx context.Context, embedder memory.Embedder, path string) ([]persona, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var chats []persona
	index := map[string]int{}
	for n, decoder := 0, json.NewDecoder(unzipped); decoder.More(); n++ {
		var m memory.Message
		if err := decoder.Decode(&m); err != nil {
			return nil, fmt.Errorf("%s: message %d: %w", path, n+1, err)
		}
		if _, ok := index[m.User]; !ok {
			index[m.User], chats = len(chats), append(chats, nil)
		}
		for _, c := range claims.Extract(m) {
			for _, p := range retrieval.Passages(m) {
				if c.Kind != memory.FactCommitment && p.Start <= c.Sentence.Start && c.Sentence.Start < p.End {
					chats[index[m.User]] = append(chats[index[m.User]], &statement{text: p.Text, matter: n, claims: []claims.Claim{c}})
				}
			}
		}
	}
	return chats, embedAll(ctx, embedder, chats)
}

// nearest is how many earlier claims each claim of a chat is paired with.
const nearest = 2

// chatPairs pairs each claim with the earlier ones most like it. In ordinary
// talk almost none of these is a replacement, so all are taken as compatible.
func chatPairs(chats []persona, withVectors bool) []pair {
	var pairs []pair
	for n, chat := range chats {
		for i, later := range chat {
			cosines := map[*statement]float32{}
			var earlier []*statement
			for _, old := range chat[:i] {
				if cosines[old] = vec.Cosine(old.vector, later.vector); old.matter != later.matter && cosines[old] > 0.3 {
					earlier = append(earlier, old)
				}
			}
			slices.SortStableFunc(earlier, func(a, b *statement) int { return cmp.Compare(cosines[b], cosines[a]) })
			found := 0
			for _, old := range earlier {
				if f := features(old, later, withVectors); f != nil && found < nearest {
					pairs = append(pairs, pair{old: old, later: later, label: chatter, persona: n, features: f})
					found++
				}
			}
		}
	}
	return pairs
}
