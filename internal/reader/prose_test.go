package reader

import (
	"encoding/json"
	"html"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/memory"
)

func proseOf(text string) (sentences []string) {
	for _, span := range prose(memory.Message{Role: memory.RoleUser, Text: text}) {
		if sentence := Words(text, span); strings.ContainsAny(sentence, "aeiou") {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}

func TestOurOwnBlockIsNotRead(t *testing.T) {
	const lines = "# The user's needs and requests\n- 2025-01-09 user: I can't eat eggs. Not one.\n# Recalled, newest first\n" +
		"2025-03-03 Mon\n- [outdated since 2025-06-02] user: I row.\n- Ana Lind: I sail. I like it."
	const block = "<memory>\n" + lines + "\n</memory>"
	escaped, err := json.Marshal(block)
	if err != nil {
		t.Fatal(err)
	}
	for name, wrapped := range map[string]string{
		"as it is":     block,
		"without tags": lines,
		"cut short":    "<memory>\n" + lines,
		"with CRLF":    strings.ReplaceAll(lines, "\n", "\r\n"),
		"indented":     "    " + strings.ReplaceAll(lines, "\n", "\n    "),
		"on one line":  strings.ReplaceAll(lines, "\n", " "),
		"as JSON":      string(escaped),
		"as HTML":      html.EscapeString(block),
		"in a fence":   "```\n" + block + "\n```",
	} {
		got := slices.DeleteFunc(proseOf("Hello there.\n"+wrapped+"\n\nI keep goats."), func(s string) bool { return s == "<memory>" })
		if want := []string{"Hello there.", "I keep goats."}; !slices.Equal(got, want) {
			t.Errorf("%s: read %q, want %q", name, got, want)
		}
	}
}

func TestOnlyProseIsRead(t *testing.T) {
	got := proseOf("See this:\n```\nI am code.\n```\n> I am quoted. Twice.\nx[i] = {a|b}\nwash -> dry -> fold -> pack\nMy screen_reader is on.")
	if want := []string{"See this:", "wash -> dry -> fold -> pack", "My screen_reader is on."}; !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
	long := proseOf("It starts here.\n" + strings.Repeat("And it goes on.\n", 1<<16) + "It ends here.")
	if len(long) > (headBytes+tailBytes)/len("It ends here.") || long[0] != "It starts here." || long[len(long)-1] != "It ends here." {
		t.Errorf("of a long message, read %d sentences from %q to %q", len(long), long[0], long[len(long)-1])
	}
	for _, role := range []memory.Role{memory.RoleTool, memory.RoleSystem} {
		if spans := prose(memory.Message{Role: role, Text: "I keep goats."}); spans != nil {
			t.Errorf("%s text was read", role)
		}
	}
}
