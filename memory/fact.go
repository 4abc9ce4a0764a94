package memory

import "time"

// A FactKind says what sort of thing a fact records.
type FactKind string

// The kinds of fact. A commitment is the assistant's; the others are a person's.
const (
	FactProfile    FactKind = "profile"
	FactPreference FactKind = "preference"
	FactRule       FactKind = "rule"
	FactGoal       FactKind = "goal"
	FactDecision   FactKind = "decision"
	FactCommitment FactKind = "commitment"
)

// A RuleKind says what sort of rule a fact of kind [FactRule] is.
type RuleKind string

// The kinds of rule.
const (
	RuleSafety      RuleKind = "safety"      // an allergy or a medical condition
	RuleAccess      RuleKind = "access"      // a wheelchair, a screen reader
	RuleDiet        RuleKind = "diet"        // what a person does not eat or drink
	RuleProhibition RuleKind = "prohibition" // what the assistant must not do
	RuleInstruction RuleKind = "instruction" // what it must always do
)

// RuleKinds returns every kind of rule.
func RuleKinds() []RuleKind {
	return []RuleKind{RuleSafety, RuleAccess, RuleDiet, RuleProhibition, RuleInstruction}
}

// Vital reports whether rules of this kind may take a block's whole budget.
func (k RuleKind) Vital() bool { return k == RuleSafety || k == RuleAccess }

// A FactStatus says whether a fact still holds.
type FactStatus string

// The statuses. A commitment that holds is open or done, never current.
const (
	FactCurrent   FactStatus = "current"
	FactReplaced  FactStatus = "replaced"
	FactRetracted FactStatus = "retracted"
	// FactExpired held for a time, which is over.
	FactExpired FactStatus = "expired"
	// FactHidden is one that its speaker asked to have forgotten. It is in no block, and waits to be erased.
	FactHidden FactStatus = "hidden"
	FactOpen   FactStatus = "open"
	FactDone   FactStatus = "done"
)

// A FactBasis says how a fact came to be known.
type FactBasis string

// The bases. A noted fact never replaces a stated or manual one, nor an inferred fact a manual one.
const (
	BasisStated   FactBasis = "stated"
	BasisManual   FactBasis = "manual"
	BasisNoted    FactBasis = "noted"
	BasisInferred FactBasis = "inferred"
)

// A Fact is something that holds, or held, about a subject.
type Fact struct {
	ID         string     `json:"id"`
	Text       string     `json:"text" doc:"The words as they were said, unless the fact is inferred."`
	Kind       FactKind   `json:"kind"`
	Rule       RuleKind   `json:"rule,omitempty"`
	Subject    string     `json:"subject" doc:"\"user\", \"assistant\", or the speaker where several talk."`
	About      string     `json:"about" required:"false" doc:"Whom it is about: the subject, or one of their people, such as \"sister Ilse\"."`
	Attribute  Attribute  `json:"attribute" required:"false" doc:"What it tells of them, such as home, employer or pet."`
	Value      string     `json:"value,omitempty" doc:"At most 8 words, copied from its source."`
	Asked      string     `json:"asked,omitempty" doc:"The question that a short answer was given to."`
	Negative   bool       `json:"negative,omitempty" doc:"It denies, dislikes, forbids or ends something."`
	Confidence float64    `json:"confidence" doc:"From 0 to 1. It grows with each restatement."`
	Basis      FactBasis  `json:"basis"`
	Quote      string     `json:"quote,omitempty" doc:"The words that an inferred fact rests on."`
	Status     FactStatus `json:"status"`
	Pinned     bool       `json:"pinned,omitempty"`
	Project    string     `json:"project,omitempty"`
	Sources    []string   `json:"sources" doc:"The callers' ids of the messages that say it, oldest first."`
	ValidFrom  time.Time  `json:"valid_from"`
	ValidTo    time.Time  `json:"valid_to,omitzero" required:"false" doc:"When it ended or, if it holds for a time, will end."`
	Replaces   string     `json:"replaces,omitempty" doc:"The id of the fact that this one closed."`
	ReplacedBy string     `json:"replaced_by,omitempty"`
	Corrected  bool       `json:"corrected,omitempty" doc:"It was a mistake, which the fact that replaced it corrects."`
	HiddenBy   string     `json:"hidden_by,omitempty" doc:"The caller's id of the message that asked for it to be forgotten."`

	InferredEnd bool `json:"inferred_end,omitempty" doc:"It is replaced only on a language model's word."`
}

// Standalone returns the fact's text, after its question if it is a short answer, and before its quotation if a model worded it.
func (f Fact) Standalone() string {
	if f.Quote != "" && f.Quote != f.Text {
		f.Text += ` (from "` + f.Quote + `")`
	}
	if f.Asked == "" {
		return f.Text
	}
	return "(asked: " + f.Asked + ") " + f.Text
}

// A FactQuery selects a user's facts.
type FactQuery struct {
	User    string     `json:"user"`
	Project string     `json:"project,omitempty" doc:"Adds that project's facts to those that have none."`
	AsOf    time.Time  `json:"as_of,omitzero" required:"false" doc:"The facts as they stood then."`
	Kind    FactKind   `json:"kind,omitempty" enum:"profile,preference,rule,goal,decision,commitment" doc:"The default is every kind but commitment."`
	Subject string     `json:"subject,omitempty" doc:"Only the facts about this speaker, or about \"user\"."`
	History bool       `json:"history,omitempty" doc:"Adds the facts that no longer hold."`
	Status  FactStatus `json:"status,omitempty" enum:"current,replaced,retracted,expired,hidden,open,done" doc:"Only the facts with this status, whether or not they hold."`
	// AllProjects sees every project, excluded ones too, in place of one.
	AllProjects bool `json:"-"`
	Paging
}

// A DoubtQuery selects the facts to look for contradictions in.
type DoubtQuery struct {
	User    string `json:"user"`
	Project string `json:"project,omitempty"`
	Limit   int    `json:"limit,omitempty" doc:"The default is 100."`
	// AllProjects sees every project, excluded ones too, in place of one.
	AllProjects bool `json:"-"`
}

// A FactCorrection replaces a fact with one entered by hand.
type FactCorrection struct {
	Item
	Text string    `json:"text" doc:"What holds instead."`
	Time time.Time `json:"time,omitzero" required:"false" doc:"Since when. The default is now."`
}

// An Assertion is a fact entered by hand. User and Text are required.
type Assertion struct {
	User    string    `json:"user"`
	Text    string    `json:"text" doc:"One statement, in any language."`
	Kind    FactKind  `json:"kind,omitempty" enum:"profile,preference,rule,goal,decision" doc:"The default is read from the text."`
	Rule    RuleKind  `json:"rule,omitempty" enum:"safety,access,diet,prohibition,instruction" doc:"Makes it a rule of this kind."`
	Speaker string    `json:"speaker,omitempty" doc:"Whom it is about, where several talk."`
	Project string    `json:"project,omitempty"`
	Time    time.Time `json:"time,omitzero" required:"false" doc:"Since when it holds. The default is now."`
}

// An Inference is a fact that a model drew from a message.
type Inference struct {
	Source string   `json:"source"` // the caller's id of the message
	Quote  string   `json:"quote"`  // words of that message, exactly
	Text   string   `json:"text"`
	Kind   FactKind `json:"kind"` // profile, preference, goal or decision
}

// A Doubt is a pair of current facts that may contradict each other. Both were kept.
type Doubt struct {
	Earlier Fact    `json:"earlier"`
	Later   Fact    `json:"later"`
	Score   float64 `json:"score" doc:"The estimated chance that the later replaces the earlier."`
}

// A Settlement decides a [Doubt]. To keep only the earlier fact, retract the later.
type Settlement struct {
	User     string `json:"user"`
	Earlier  string `json:"earlier" doc:"The id of the earlier fact."`
	Later    string `json:"later" doc:"The id of the later fact."`
	Replaces bool   `json:"replaces,omitempty" doc:"The later replaces the earlier. The default is that both hold."`
}

// A ForgetRequest is a message that asks for something to be forgotten.
type ForgetRequest struct {
	ID   string    `json:"id"` // the caller's id of the message
	Text string    `json:"text"`
	Time time.Time `json:"time"`
	// Facts are those that it hides, oldest first. There are none if it matches no stored fact.
	Facts []Fact `json:"facts"`
}

// A MarkKind is something that a person did to a fact by hand, or that a language model made of a doubt on it.
type MarkKind string

// The marks.
const (
	MarkPinned    MarkKind = "pinned"
	MarkRetracted MarkKind = "retracted"
	MarkCorrected MarkKind = "corrected"
	// MarkReopened sets aside what had been said against a fact until then.
	MarkReopened MarkKind = "reopened"

	// A language model found that a later message replaces the fact, that both hold, or neither.
	MarkInferredReplaced MarkKind = "inferred_replaced"
	MarkInferredKept     MarkKind = "inferred_kept"
	MarkInferredUnsure   MarkKind = "inferred_unsure"
)

// Inferred reports whether a language model made the mark.
func (k MarkKind) Inferred() bool {
	return k == MarkInferredReplaced || k == MarkInferredKept || k == MarkInferredUnsure
}

// A FactMark is a pin, retraction or correction in a form that can move between stores.
type FactMark struct {
	Mark    MarkKind  `json:"mark"`
	Message string    `json:"message" doc:"The caller's id of the message that states the fact."`
	Quote   string    `json:"quote" doc:"The fact's words in that message."`
	By      string    `json:"by,omitempty" doc:"The caller's id of the message that corrects it, or that put it in doubt."`
	Time    time.Time `json:"time"`
}
