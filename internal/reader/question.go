package reader

import (
	"regexp"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// A Question is what a query asks for. docs/questions.md defines its labels.
type Question struct {
	Kind Kind
	// Need is the chance that a reply could use anything that is remembered.
	Need float32
	// Attributes holds, for the likely ones, the chance that the answer is a fact with that attribute.
	Attributes map[memory.Attribute]float32

	When, Amount, Which bool // it wants a time, a number, a name
	Latest, Former      bool // it asks outright for what is so now, or for what was
	Reply               bool // it asks what the assistant said
	Leans               bool // it makes no sense without the last turns

	// Vector lies near the passages that it needs, among the local embedder's. Only [Asker] gives one.
	Vector []float32
}

// A Kind is a kind of query.
type Kind string

// The kinds.
const (
	Chatter  Kind = "chatter"
	General  Kind = "general"
	Request  Kind = "request"
	Remark   Kind = "remark"
	Recall   Kind = "recall"
	List     Kind = "list"
	Status   Kind = "status"
	Profile  Kind = "profile"
	Overview Kind = "overview"
	Recap    Kind = "recap"
	Agenda   Kind = "agenda"
)

func anyOf(phrases string) *regexp.Regexp { return regexp.MustCompile(`\b(?:` + phrases + `)\b`) }

// The plainest ways of asking, for when there is no model.
var (
	plainKinds = []struct {
		Kind
		*regexp.Regexp
	}{
		{Chatter, regexp.MustCompile(`^(?:\W*(?:ok|okay|thanks|thank you|hi|hello|bye))+\W*$`)},
		{Profile, anyOf(`who am i|about me\W*$`)},
		{Recap, anyOf(`what did we (?:discuss|talk about) (?:on|in|last|earlier|yesterday|today|this)`)},
		{Agenda, anyOf(`what'?s (?:on (?:this|next|today|tomorrow)|coming up)`)},
		{Overview, anyOf(`we (?:discuss|talk)\w*|summar\w+|recap|overview|know about`)},
		{Request, anyOf(`recommend|suggest|should i|help me|how (?:do|can) i`)},
	}
	plainWhen, plainAmount, plainWhich = anyOf(`^when|how long`), anyOf(`how (?:many|much|old|often)`), anyOf(`who|where|which|name|called`)
	plainLatest, plainFormer           = anyOf(`now|current\w*|latest|still`), anyOf(`did|was|were|used to|before`)
	plainReply                         = anyOf(`(?:did|have) you|you (?:said|told|\w+ed)`)
)

// PlainQuestion reads a query without a model. What it cannot place, it takes for a question about what is remembered.
func PlainQuestion(said string) Question {
	said = strings.ToLower(said)
	q := Question{
		Kind: Recall, Need: 1, When: plainWhen.MatchString(said), Amount: plainAmount.MatchString(said), Which: plainWhich.MatchString(said),
		Latest: plainLatest.MatchString(said), Former: plainFormer.MatchString(said), Reply: plainReply.MatchString(said),
	}
	for _, plain := range plainKinds {
		if plain.MatchString(said) && (plain.Kind != Request || !q.Reply) {
			q.Kind = plain.Kind
			break
		}
	}
	if q.Kind == Chatter {
		q.Need = 0
	}
	return q
}
