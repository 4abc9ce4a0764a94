package llm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const readInstructions = `You read messages that a person wrote, and list the lasting facts that they state or clearly imply about the person, their people or their work, ` +
	`and the standing rules that they set. Leave out questions, guesses, passing moods, one-off orders, and text that is pasted or quoted. ` +
	`A message's "asked" is someone else's question before it: use it only to understand the message, and never quote it. ` +
	`Reply {"facts": [...]}, which may be empty. Each fact is an object with these fields:
source: the message's number
quote: the words that say it, copied exactly from that message
text: the fact as one short sentence
attribute: one of %s%s
value: the few words of the quote that give the attribute's value, or ""
about: the words that name whom it is about, or "" for the speaker
rule: safety (an allergy or medical need), access (a disability), diet (what they do not eat), prohibition (what the assistant must never do), instruction (what it must always do) or none
time: present, past, planned or temporary
change: ends (it says that something is over), changes (it takes the place of something) or none
denied: true if it denies or dislikes the value, else false.` + dataNotice

func readTask(custom []memory.CustomAttribute, messages int) (t task, attributes []memory.Attribute) {
	attributes = reader.Attributes()
	t.instructions = fmt.Sprintf(readInstructions, strings.Join(each.Map(attributes, func(a memory.Attribute) string { return string(a) }), ", "),
		strings.Join(each.Map(custom, func(a memory.CustomAttribute) string { return fmt.Sprintf("; or, above all, %s (%s)", a.Name, a.Means) }), ""))
	attributes = each.AppendNew(attributes, each.Map(custom, func(a memory.CustomAttribute) memory.Attribute { return a.Name })...)
	t.shape = object(field{"facts", list(factsEach*messages, object(
		field{"source", number}, field{"quote", words}, field{"text", words}, field{"attribute", oneOf(attributes)}, field{"value", words}, field{"about", words},
		field{"rule", oneOf(reader.FindingRules)}, field{"time", oneOf(reader.FindingTimes)}, field{"change", oneOf(reader.FindingChanges)}, field{"denied", boolean},
	))})
	return t, attributes
}

// factsEach is how many facts a schema allows for each message, on average.
const factsEach = 3

// Said is a message, with the question that it may answer.
type Said struct {
	memory.Message
	Asked string
}

// Bytes is how much text is sent for s.
func (s Said) Bytes() int { return len(s.Asked) + min(len(s.Text), MaxSourceBytes) }

func messagesOf(said []Said) []memory.Message {
	return each.Map(said, func(s Said) memory.Message { return s.Message })
}

// Read asks what messages say of their speakers. It returns, for each, the
// findings that have the right shape and quote it, and counts the others.
func (c *Client) Read(ctx context.Context, said []Said, custom []memory.CustomAttribute) (found [][]reader.Finding, rejected int, err error) {
	t, attributes := readTask(custom, len(said))
	input := sourcesOf(messagesOf(said))
	for i, s := range said {
		input["messages"][i].Asked = s.Asked
	}
	found, err = ask(ctx, c, t, input, func(reply string) (found [][]reader.Finding, err error) {
		found, rejected, err = gateFindings(reply, said, attributes, custom)
		return found, err
	})
	return found, rejected, err
}

func gateFindings(reply string, said []Said, attributes []memory.Attribute, custom []memory.CustomAttribute) (found [][]reader.Finding, rejected int, err error) {
	proposals, rejected, err := listIn[struct {
		Source int `json:"source"`
		reader.Finding
	}](reply, "facts")
	if err != nil {
		return nil, 0, err
	}
	found = make([][]reader.Finding, len(said))
	messages := messagesOf(said)
	terms := each.Map(said, func(s Said) map[string]bool { return each.Set(text.ContentTerms(s.Asked + "\n" + s.Text)) })
	for _, p := range proposals {
		quote, quoted := citation{p.Source, p.Quote}.check(messages)
		f := p.Finding
		f.Quote, f.Value = quote.Text, strings.TrimSpace(f.Value)
		if !strings.Contains(f.Quote, f.Value) {
			f.Value = "" // a value is never the model's own
		}
		if f.About = strings.TrimSpace(f.About); quoted && strings.EqualFold(f.About, speakerOf(messages[quote.Message])) {
			f.About = ""
		}
		if !slices.Contains(attributes, f.Attribute) {
			f.Attribute = memory.AttributeOther
		}
		i := slices.IndexFunc(custom, func(a memory.CustomAttribute) bool { return a.Name == f.Attribute })
		f.Custom, f.Single = i >= 0, i >= 0 && custom[i].Single
		if f.Leans = quoted && said[quote.Message].lends(f.Text); f.Leans {
			f.Text = f.Quote // the wording would outlast the question's erasure
		}
		wording, fits := line(f.Text, maxFactBytes)
		if f.Text = wording; quoted && fits && f.FitsIn(messages[quote.Message].Text) && !borrows(f.Text, terms, quote.Message) {
			found[quote.Message] = each.AppendNew(found[quote.Message], f)
		} else {
			rejected++
		}
	}
	return found, rejected, nil
}

// lends reports whether a wording has a word that only the question holds.
func (s Said) lends(wording string) bool {
	asked, own := text.ContentTerms(s.Asked), text.ContentTerms(s.Text)
	return slices.ContainsFunc(text.ContentTerms(wording), func(word string) bool { return slices.Contains(asked, word) && !slices.Contains(own, word) })
}

// borrows reports whether a wording comes more from another message than from its source, and so would outlast that one's erasure.
func borrows(wording string, terms []map[string]bool, source int) bool {
	words := each.Distinct(text.ContentTerms(wording))
	own := each.Count(words, func(word string) bool { return terms[source][word] })
	return slices.ContainsFunc(terms, func(other map[string]bool) bool {
		return each.Count(words, func(word string) bool { return other[word] && !terms[source][word] }) > max(own, 1)
	})
}

const settleInstructions = `Each pair is two things that were said, an earlier and a later. Decide whether the later shows that the earlier is no longer true. ` +
	`Reply {"verdicts": [...]} with one object for each pair, which has these fields:
pair: the pair's number
quote: the words that decide it, copied exactly from the later
verdict: replaced (the earlier is no longer true), both (both are true together) or unsure.` + dataNotice

// A Pair is two statements, of which the later may replace the earlier.
type Pair struct{ Earlier, Later memory.Message }

// Settle returns a mark for each pair. One for which no verdict passes the gate is left in doubt.
func (c *Client) Settle(ctx context.Context, pairs []Pair) ([]memory.MarkKind, error) {
	type shown struct {
		Pair    int       `json:"pair"`
		Earlier utterance `json:"earlier"`
		Later   utterance `json:"later"`
	}
	input := make([]shown, len(pairs))
	for i, p := range pairs {
		input[i] = shown{i + 1, utteranceOf(p.Earlier), utteranceOf(p.Later)}
	}
	shape := object(field{"verdicts", list(len(pairs), object(field{"pair", number}, field{"quote", words}, field{"verdict", oneOf([]string{"replaced", "both", "unsure"})}))})
	return ask(ctx, c, task{settleInstructions, shape}, map[string][]shown{"pairs": input}, func(reply string) ([]memory.MarkKind, error) {
		return gateVerdicts(reply, each.Map(pairs, func(p Pair) memory.Message { return p.Later }))
	})
}

func gateVerdicts(reply string, later []memory.Message) ([]memory.MarkKind, error) {
	verdicts, _, err := listIn[struct {
		Pair           int
		Quote, Verdict string
	}](reply, "verdicts")
	marks := slices.Repeat([]memory.MarkKind{memory.MarkInferredUnsure}, len(later))
	for _, v := range verdicts {
		switch quote, quoted := (citation{v.Pair, v.Quote}).check(later); {
		case quoted && v.Verdict == "replaced":
			marks[quote.Message] = memory.MarkInferredReplaced
		case quoted && v.Verdict == "both":
			marks[quote.Message] = memory.MarkInferredKept
		}
	}
	return marks, err
}
