package claims

import (
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// DocumentKey is the key of a message's metadata that holds a [Document].
const DocumentKey = "document"

// A Document says what sort of written text a message is a part of. The parts
// of one text stand side by side, and never replace each other.
type Document string

// The sorts. Parts are of one text if they have one time or, if it is undated, one session.
const (
	Dated   Document = "dated"
	Undated Document = "undated"
	// Instructions is undated, and tells an agent how to behave for good.
	Instructions Document = "instructions"
	// Decided is the decision itself in a record that is in force.
	Decided Document = "decided"
	// Proposed states nothing, and Superseded nothing that still holds.
	Proposed   Document = "proposed"
	Superseded Document = "superseded"
)

var documentFlags = map[Document]Flags{
	Dated: Written, Decided: Written, Undated: Written | Timeless, Instructions: Written | Timeless, Superseded: Written | Void,
}

// inDocument returns the claims that a turn was found to have, as its document has them count.
func inDocument(turn reader.Turn, r reader.Reading, found []Read) []Read {
	name, _ := turn.Metadata[DocumentKey].(string)
	sort := Document(name)
	if sort == Proposed {
		return nil
	}
	if sort == Decided || sort == Superseded { // each sentence counts, however little it seems to state
		found = each.Map(r.Statements, func(s reader.Statement) Read {
			if reader.IsWork(s.Attribute) {
				s.Attribute = memory.AttributeOther
			}
			return claim(turn, r, s)
		})
	}
	for i := range found {
		switch c := &found[i]; sort {
		case Decided:
			c.Kind, c.Rule, c.Flags, c.From, c.Until = memory.FactDecision, "", c.Flags&(Negative|Changes), time.Time{}, time.Time{}
			c.Confidence = max(c.Confidence, sureRule)
		case Superseded:
			if c.Flags, c.Until = c.Flags&Negative, turn.Time; c.Kind == memory.FactRule {
				c.Kind, c.Rule = memory.FactDecision, ""
			}
			c.From = time.Time{}
		case Instructions:
			if c.Kind == memory.FactPreference {
				c.Kind, c.Rule = memory.FactRule, memory.RuleInstruction
			}
			if c.Is(ForThisChat) { // it means whichever chat reads it
				c.Flags, c.Until = c.Flags&^ForThisChat, time.Time{}
			}
		case Dated, Undated, Proposed:
		}
		found[i].Flags |= documentFlags[sort]
	}
	return found
}
