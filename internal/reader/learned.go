package reader

import (
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/memory"
)

// Learned is the local embedder under an adapter that is built into the binary.
type Learned struct{ *embed.Tagger }

// NewLearned returns a reader that loads its model when first needed. It does no I/O.
func NewLearned(cfg embed.LocalConfig) Learned {
	return Learned{embed.NewTagger(cfg, adapters[cfg.Model()])}
}

// Version returns the version of its readings.
func (l Learned) Version() Version {
	if l.Model() == embed.MultilingualModel {
		return MultilingualVersion
	}
	return LearnedVersion
}

// The model's input, as in tools/reader/targets.py.
const (
	// windowTokens is how many tokens of a message are read together, unless one sentence is longer.
	windowTokens = 128
	// contextTokens is how much of the turn before is shown with a message of at
	// most shortTokens. A longer one stands alone, and is read without.
	contextTokens, shortTokens = 24, 20
	// heldTokens bounds the outputs that are in memory at once.
	heldTokens = 4096
)

// A window is some sentences of a turn on their way through the model.
type window struct {
	turn      int
	sequence  subword.Sequence
	words     []subword.Range // of each token of the sentences, which end the sequence
	sentences []memory.Span
}

// forWords returns the sequence with only the outputs of its words wanted.
func (w *window) forWords() subword.Sequence {
	s := w.sequence
	s.To = len(s.IDs) - 1
	s.From = s.To - len(w.words)
	return s
}

// Read returns one reading for each turn, working on all cores.
func (l Learned) Read(ctx context.Context, turns []Turn) ([]Reading, error) {
	readings, err := l.readAlone(ctx, turns)
	if err != nil {
		return nil, err
	}
	return readings, resolve(turns, readings, func(earlier []Turn) ([]Reading, error) { return l.readAlone(ctx, earlier) })
}

// readAlone leaves pronouns as they are.
func (l Learned) readAlone(ctx context.Context, turns []Turn) ([]Reading, error) {
	tokenizer, err := l.Tokenizer(ctx)
	if err != nil {
		return nil, err
	}
	readings := make([]Reading, len(turns))
	var windows []window
	for i, turn := range turns {
		readings[i].Version = l.Version()
		if sentences := prose(turn.Message); len(sentences) > 0 {
			readings[i].Dates = dates.Find(turn.Text, turn.Time)
			windows = append(windows, layOut(tokenizer, i, turn, sentences)...)
		}
	}
	for len(windows) > 0 {
		var sequences []subword.Sequence
		for tokens := 0; tokens < heldTokens && len(sequences) < len(windows); {
			sequences = append(sequences, windows[len(sequences)].forWords())
			tokens += len(sequences[len(sequences)-1].IDs)
		}
		outputs, err := l.Tag(ctx, sequences)
		if err != nil {
			return nil, err
		}
		for i, out := range outputs {
			windows[i].decode(&readings[windows[i].turn], turns[windows[i].turn].Text, out)
		}
		windows = windows[len(outputs):]
	}
	return readings, nil
}

// layOut cuts a turn's sentences into windows. The first is read after the turn
// before, and the others after the message's opening, which may say whose words follow.
func layOut(tokenizer *subword.Tokenizer, n int, turn Turn, sentences []memory.Span) []window {
	ids := func(s string) []int32 {
		ids, _ := tokenizer.Split(strings.ReplaceAll(s, "\n", "|")) // the tokenizer drops line breaks
		return ids
	}
	var windows []window
	var own [][]int32
	for i, sentence := range sentences {
		pieces, words := tokenizer.Split(Words(turn.Text, sentence))
		pieces = pieces[:min(len(pieces), bert.MaxTokens-2*contextTokens)]
		if len(pieces) == 0 {
			continue
		}
		last := len(windows) - 1
		if last < 0 || len(own[last])+len(pieces) > windowTokens {
			windows, own, last = append(windows, window{turn: n}), append(own, nil), last+1
		} else {
			end := sentences[i-1].End
			for range min(strings.Count(turn.Text[end:sentence.Start], "\n"), 2) {
				own[last], windows[last].words = append(own[last], ids("\n")...), append(windows[last].words, subword.Range{Start: end, End: end})
			}
		}
		w := &windows[last]
		own[last], w.sentences = append(own[last], pieces...), append(w.sentences, sentence)
		for _, word := range words[:len(pieces)] {
			w.words = append(w.words, subword.Range{Start: sentence.Start + word.Start, End: sentence.Start + word.End})
		}
	}
	for i := range windows {
		var context []int32
		if i > 0 {
			context = append(ids("above"), own[0][:min(len(own[0]), contextTokens)]...)
		} else if len(own) == 1 && len(own[0]) <= shortTokens && len(turn.Before) > 0 && turn.Origin == "" {
			before, link := turn.Before[0], "other"
			if sameSpeaker(before.Message, turn.Message) {
				link = "same"
			}
			tail := ids(before.Text[max(len(before.Text)-16*contextTokens, 0):])
			context = append(ids(link), tail[max(len(tail)-contextTokens, 0):]...)
		}
		windows[i].sequence = tokenizer.Pair(context, slices.Concat(ids(roleWord(turn.Message)), own[i]))
	}
	return windows
}

// roleWord tells the model whose text follows, unless it is a person's own.
func roleWord(m memory.Message) string {
	switch {
	case m.Origin == memory.OriginNote:
		return "note"
	case m.Role == memory.RoleAssistant && m.Origin == "":
		return "assistant"
	}
	return ""
}

func sameSpeaker(a, b memory.Message) bool { return a.Role == b.Role && a.Speaker == b.Speaker }
