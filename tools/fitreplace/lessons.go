package main

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// A lesson is a line of the file that tune.py reads: one step of its fit.
type lesson struct {
	Statements []string `json:"statements"`
	// A pair is two indexes, the chance that the second replaces the first, and a weight.
	Pairs [][4]float32 `json:"pairs"`
}

// withinMatter gives the chance and weight of two statements of one matter, by
// their marks. The files label only those after "="; the rest follow, less surely.
var withinMatter = map[[2]byte][2]float32{
	{'=', '>'}: {1, 1}, {'=', '+'}: {0, 1},
	{'>', '='}: {0.9, 0.25}, {'>', '>'}: {0.8, 0.2}, {'>', '+'}: {0, 0.2},
	{'+', '='}: {0, 0.2}, {'+', '>'}: {0, 0.1},
}

// acrossMatters is the weight of an unrelated pair, by the earlier one's mark.
var acrossMatters = map[byte]float32{'=': 0.5, '>': 0.2, '+': 0.1}

// Each lesson also has a few pairs from chats, mostly ones that the cues get wrong.
const chatPairsPerLesson, maxChatPairBytes = 4, 300

func writeLessons(path string, personas, chats []persona) error {
	random := rand.New(rand.NewPCG(1, 2))
	chatter := slices.DeleteFunc(chatPairs(chats, true), func(p pair) bool {
		return len(p.old.claims[0].Text+p.later.claims[0].Text) > maxChatPairBytes ||
			random.Float32() > 0.1+claims.Fitted().Vectors.Chance(p.features)
	})
	random.Shuffle(len(chatter), func(i, j int) { chatter[i], chatter[j] = chatter[j], chatter[i] })
	var content bytes.Buffer
	for _, p := range personas {
		l := lessonOf(p)
		share := min(chatPairsPerLesson, len(chatter))
		for _, c := range chatter[:share] {
			n := float32(len(l.Statements))
			l.Statements, l.Pairs = append(l.Statements, c.old.claims[0].Text, c.later.claims[0].Text), append(l.Pairs, [4]float32{n, n + 1, 0, 1})
		}
		chatter = chatter[share:]
		if err := json.NewEncoder(&content).Encode(l); err != nil {
			return err
		}
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}

func lessonOf(p persona) (l lesson) {
	for i, old := range p {
		l.Statements = append(l.Statements, old.text)
		for j, later := range p {
			label := [2]float32{0, acrossMatters[old.mark]}
			if old.matter == later.matter {
				label = withinMatter[[2]byte{old.mark, later.mark}]
			}
			if i != j && label[1] > 0 {
				l.Pairs = append(l.Pairs, [4]float32{float32(i), float32(j), label[0], label[1]})
			}
		}
	}
	return l
}

// readLabelled returns the first user of a labelled set, the third and so on,
// as personas. The others are left to measure on.
func readLabelled(folder string) ([]persona, error) {
	set, err := bench.Read(folder)
	if err != nil {
		return nil, err
	}
	labelled := map[[2]string]*statement{}
	for n, q := range set.Questions {
		for _, id := range q.Stale {
			labelled[[2]string{q.User, id}] = &statement{mark: '=', matter: n}
		}
		for _, id := range q.Evidence {
			labelled[[2]string{q.User, id}] = &statement{mark: "=>"[min(len(q.Stale), 1)], matter: n}
		}
	}
	var personas []persona
	index := map[string]int{}
	for n, m := range set.Messages {
		if _, ok := index[m.User]; !ok {
			index[m.User], personas = len(personas), append(personas, nil)
		}
		s := labelled[[2]string{m.User, m.ID}]
		if s == nil && m.Role != memory.RoleAssistant && len(m.Text) < maxChatPairBytes && len(claims.Extract(m)) > 0 {
			s = &statement{mark: '+', matter: -1 - n}
		}
		if s != nil {
			s.text = m.Text
			personas[index[m.User]] = append(personas[index[m.User]], s)
		}
	}
	return only(personas, func(n int) bool { return n%2 == 0 }), nil
}
