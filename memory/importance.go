package memory

import "time"

// Feedback judges the evidence of a query.
type Feedback struct {
	User    string    `json:"user"`
	TraceID string    `json:"trace_id,omitempty" doc:"The query's. With it, sending the same feedback twice counts once, and memories that help together become linked."`
	Used    []string  `json:"used,omitempty" doc:"The ids of evidence or messages that helped."`
	Wrong   []string  `json:"wrong,omitempty" doc:"The ids of those that misled."`
	Time    time.Time `json:"time,omitzero" required:"false" doc:"The default is now."`
}

// Noted says what came of some [Feedback].
type Noted struct {
	Used     int      `json:"used"`
	Wrong    int      `json:"wrong"`
	Restored int      `json:"restored,omitempty" doc:"Used messages that came back from the archive."`
	Missing  []string `json:"missing,omitempty" doc:"The given ids that name no message or summary of this user's."`
}

// A ReinforcementKind is a way in which a memory was used or judged.
type ReinforcementKind string

// The kinds of reinforcement.
const (
	Recalled     ReinforcementKind = "recalled"
	Used         ReinforcementKind = "used"
	Wrong        ReinforcementKind = "wrong"
	Unarchived   ReinforcementKind = "restored"
	PinnedByHand ReinforcementKind = "pinned"
)

// A Reinforcement is one use or judgement of a memory.
type Reinforcement struct {
	Kind    ReinforcementKind `json:"kind" enum:"recalled,used,wrong,restored,pinned"`
	Time    time.Time         `json:"time"`
	Pending bool              `json:"pending,omitempty" doc:"It counts from the next sleep, so that asking does not change the answer."`
}

// A Weighing asks how strong one message is.
type Weighing struct {
	Item
	Now time.Time `json:"now,omitzero" required:"false"`
}

// A StrengthListing asks for a user's messages, the strongest first.
type StrengthListing struct {
	User    string    `json:"user"`
	Now     time.Time `json:"now,omitzero" required:"false"`
	Weakest bool      `json:"weakest,omitempty" doc:"Start from the weakest."`
	Project string    `json:"project,omitempty" doc:"Only this project's messages, and those of none."`
	Paging
}

// A FadeListing asks which of a user's messages fade next.
type FadeListing struct {
	User string
	// Project, if set, admits only its messages and those of none.
	Project string
	// Role, if set, admits only its messages.
	Role Role
	Paging
}

// Importance explains a message's strength.
type Importance struct {
	ID           string           `json:"id"`
	Text         string           `json:"text"`
	Time         time.Time        `json:"time"`
	Kind         string           `json:"kind" doc:"What sets its half-life: rule, fact, note, said, reply or output."`
	Project      string           `json:"project,omitempty"`
	Archived     bool             `json:"archived,omitempty"`
	Pinned       bool             `json:"pinned,omitempty"`
	Importance   float64          `json:"importance" doc:"From 0 to 1: the logistic function of the sum of its parts."`
	Strength     float64          `json:"strength" doc:"Importance after decay."`
	Threshold    float64          `json:"threshold" doc:"Below this strength a passage fades, unless it holds a fact or is pinned."`
	HalfLifeDays float64          `json:"half_life_days"`
	Parts        []ImportancePart `json:"parts"`
	// The rest is left out of lists.
	Outlook        Outlook         `json:"outlook,omitzero" required:"false"`
	Reinforcements []Reinforcement `json:"reinforcements,omitempty" doc:"Oldest first."`
	Curve          []CurvePoint    `json:"curve,omitempty" doc:"Strength from when it was said until well after now, if it is not used again."`
}

// An Outlook says what sleep will next do to a message, if it is not used again.
type Outlook struct {
	Fades time.Time `json:"fades,omitzero" required:"false" doc:"The first sleep from this time on archives it."`
	Part  string    `json:"part,omitempty" doc:"The start of what fades then, if that is not all that is left."`
	Stays string    `json:"stays,omitempty" enum:"pinned,rule,fact,task,long,strong,faded" doc:"Why nothing more will fade."`
}

// An ImportancePart is one term of a memory's importance.
type ImportancePart struct {
	Name   string  `json:"name" enum:"content,recurrence,utility,recency,confidence,future"`
	Value  float64 `json:"value"`
	Weight float64 `json:"weight"`
}

// A CurvePoint is a memory's strength at one time.
type CurvePoint struct {
	Time     time.Time `json:"time"`
	Strength float64   `json:"strength"`
}
