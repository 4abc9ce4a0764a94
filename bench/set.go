// Package bench measures remrag: it generates labelled histories, reads public
// ones, and scores the engine beside retrieval over the raw chat.
package bench

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rem-rag/remrag/bench/internal/synth"
	"github.com/rem-rag/remrag/memory"
)

// A Set is messages, and labelled questions about them.
type Set struct {
	Name string
	// Synthetic is true of a set that [Generate] made.
	Synthetic bool
	Messages  []memory.Message
	Questions []Question
}

// A Question is a query with what its reply should hold.
type Question struct {
	User string    `json:"user"`
	Kind string    `json:"kind"`
	Time time.Time `json:"time"`
	Text string    `json:"text"`
	// Evidence is the ids of the messages that answer it.
	Evidence []string `json:"evidence"`
	Answer   string   `json:"answer,omitempty"`
	// Stale is the ids of the statements that the evidence replaced. If it is
	// not nil, the question is judged by what the block presents as current.
	Stale []string `json:"stale,omitzero"`
	// Steps is the steps that a workflow must have, in order, and Allowed all that it may have.
	Steps   []string `json:"steps,omitempty"`
	Allowed []string `json:"allowed,omitempty"`
	// Quiet marks a request that needs no memory, and so has no evidence.
	Quiet bool `json:"quiet,omitempty"`
}

// Query returns the question as it is put to a memory.
func (q Question) Query() memory.Query { return memory.Query{User: q.User, Text: q.Text, Now: q.Time} }

// A Plan says what to generate. The zero value is 5,000 messages of 5 users.
type Plan struct {
	// Messages is the exact total, from 100 to 1,000,000.
	Messages int
	// Users share the messages equally. The default is 1 if Messages is given.
	Users int
	Seed  uint64
}

const (
	leastMessages = 100
	mostMessages  = 1_000_000
)

// Generate invents a history of eleven months for each of the users, who are
// named u1, u2 and so on. The same plan gives the same set.
func Generate(plan Plan) (*Set, error) {
	if plan.Messages == 0 {
		plan.Users = cmp.Or(plan.Users, 5)
		plan.Messages = 1000 * min(max(plan.Users, 1), mostMessages/1000)
	}
	plan.Users = cmp.Or(plan.Users, 1)
	if plan.Messages < leastMessages || plan.Messages > mostMessages {
		return nil, memory.Errorf(memory.ErrInvalid, "messages", "%d is out of range; give from %d to %d", plan.Messages, leastMessages, mostMessages)
	}
	if most := plan.Messages / leastMessages; plan.Users < 1 || plan.Users > most {
		return nil, memory.Errorf(memory.ErrInvalid, "users", "each needs %d messages; give from 1 to %d users, or more messages", leastMessages, most)
	}
	set := &Set{Name: "synthetic", Synthetic: true, Messages: make([]memory.Message, 0, plan.Messages)}
	for n := range plan.Users {
		user, size := fmt.Sprintf("u%d", n+1), (plan.Messages+n)/plan.Users
		for _, q := range synth.Write(user, size, plan.Seed, uint64(n), func(m memory.Message) { set.Messages = append(set.Messages, m) }) {
			set.Questions = append(set.Questions, Question{
				User: user, Kind: q.Kind, Time: q.Time, Text: q.Text, Answer: q.Answer,
				Evidence: q.Evidence, Stale: q.Stale, Steps: q.Steps, Allowed: q.Allowed, Quiet: q.Quiet,
			})
		}
	}
	return set, nil
}
