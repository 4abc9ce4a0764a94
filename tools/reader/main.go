// Reader shows what the built-in reader makes of messages, to find the mistakes
// that are worth labelling. It reads one message a line, as docs/labels.md writes
// them but without marks, and prints the chance that it states something, the
// chance that it sets a rule, and the message with the reader's own marks.
//
//	echo 'A Where do you work? || U the docks' | go run ./tools/reader
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

func main() {
	multilingual := flag.Bool("multilingual", false, "use the multilingual reader")
	flag.Parse()
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	var turns []reader.Turn
	for line := range strings.Lines(string(input)) {
		turns = append(turns, parse(strings.TrimSpace(line)))
	}
	readings, err := reader.NewLearned(embed.LocalConfig{Multilingual: *multilingual}).Read(context.Background(), turns)
	if err != nil {
		log.Fatal(err)
	}
	for i, r := range readings {
		fmt.Println(show(turns[i].Text, r))
	}
}

func parse(line string) (turn reader.Turn) {
	for i, said := range slices.Backward(strings.Split(line, " || ")) {
		m := memory.Message{Role: memory.RoleUser, Text: said}
		switch mark, rest, _ := strings.Cut(said, " "); mark {
		case "A":
			m.Role, m.Text = memory.RoleAssistant, rest
		case "N":
			m.Origin, m.Text = memory.OriginNote, rest
		case "U":
			m.Text = rest
		}
		if m.Text = strings.ReplaceAll(m.Text, `\n`, "\n"); turn.Role == "" {
			turn.Message = m
		} else {
			turn.Before = append(turn.Before, memory.Episode{Message: m, Key: memory.Key(i + 1)})
		}
	}
	return turn
}

// shownAbove is the least confidence of a statement that is marked.
const shownAbove = 0.2

func show(text string, r reader.Reading) string {
	var kept, rule float32
	for _, s := range slices.Backward(r.Statements) {
		kept, rule = max(kept, s.Confidence), max(rule, s.RuleConfidence)
		if s.Confidence < shownAbove {
			continue
		}
		words := reader.Words(text, s.Span)
		for _, value := range s.ValueWords(text) {
			words = strings.Replace(words, value, "[["+value+"]]", 1)
		}
		if s.About != "" {
			words = strings.Replace(words, s.About, "(("+s.About+"))", 1)
		}
		text = text[:s.Start] + "{{" + strings.Join(s.Labels(), " ") + ": " + words + "}}" + text[s.End:]
	}
	return fmt.Sprintf("%.3f %.3f %s", kept, rule, strings.ReplaceAll(text, "\n", `\n`))
}
