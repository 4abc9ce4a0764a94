package working

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// maxStateBytes bounds a session's task state and scratchpad together.
const maxStateBytes = 256 << 10

// State is the working memory of one session.
type State struct {
	// Turns point into the record, so that erasing or correcting a message reaches them.
	Turns      []Turn      `json:"turns,omitempty"`
	Task       memory.Task `json:"task,omitzero"`
	Scratchpad string      `json:"scratchpad,omitempty"`
	Expires    time.Time   `json:"expires"`
}

// A Turn is a message's key and its time in Unix microseconds.
type Turn [2]int64

// Keys returns the turns' keys, oldest first.
func (s State) Keys() []memory.Key {
	return each.Map(s.Turns, func(turn Turn) memory.Key { return memory.Key(turn[0]) })
}

// AddTurns adds messages, and keeps the limit latest by their own time.
func (s *State) AddTurns(limit int, episodes ...memory.Episode) {
	for _, e := range episodes {
		s.Turns = append(s.Turns, Turn{int64(e.Key), e.Time.UnixMicro()})
	}
	slices.SortFunc(s.Turns, func(a, b Turn) int { return cmp.Or(cmp.Compare(a[1], b[1]), cmp.Compare(a[0], b[0])) })
	s.Turns = slices.Compact(s.Turns)
	s.Turns = s.Turns[max(0, len(s.Turns)-limit):]
}

// A Session is one session's place in a Store, at one moment.
type Session struct {
	Store Store
	User  int64
	Name  string
	Now   time.Time
	TTL   time.Duration
}

// Load returns the session's state, which is empty if it has expired.
func (s Session) Load(ctx context.Context) (State, error) {
	value, err := s.Store.Load(ctx, s.User, s.Name, s.Now)
	if err != nil {
		return State{}, err
	}
	return decode(value)
}

// Update changes the state atomically, renews its time to live and returns it.
func (s Session) Update(ctx context.Context, change func(*State)) (state State, err error) {
	err = s.Store.Update(ctx, s.User, s.Name, s.Now, s.TTL, func(old []byte) (value []byte, err error) {
		if state, err = decode(old); err != nil {
			return nil, err
		}
		change(&state)
		state.Expires = s.Now.Add(s.TTL)
		if size := state.textBytes(); size > maxStateBytes {
			return nil, memory.Errorf(memory.ErrTooLarge, "session",
				"its task state and scratchpad would hold %d bytes, over the limit of %d; shorten them", size, maxStateBytes)
		}
		return json.Marshal(state)
	})
	return state, err
}

// Clear deletes the session's state.
func (s Session) Clear(ctx context.Context) error {
	return s.Store.Update(ctx, s.User, s.Name, s.Now, s.TTL, func([]byte) ([]byte, error) { return nil, nil })
}

func (s State) textBytes() int {
	size := len(s.Task.Goal) + len(s.Scratchpad)
	for _, item := range slices.Concat(s.Task.Decisions, s.Task.Approvals, s.Task.Paths, s.Task.Constraints) {
		size += len(item)
	}
	return size
}

func decode(value []byte) (state State, err error) {
	if value == nil {
		return state, nil
	}
	if err := json.Unmarshal(value, &state); err != nil {
		return state, fmt.Errorf("read working memory: %w", err)
	}
	return state, nil
}

// Apply makes a change to the task state and the scratchpad.
func (s *State) Apply(c memory.SessionChange) {
	edit := func(list *[]string, additions []string) {
		*list = slices.DeleteFunc(*list, func(item string) bool { return slices.Contains(c.Remove, item) })
		*list = each.AppendNew(*list, additions...)
	}
	edit(&s.Task.Decisions, c.Decisions)
	edit(&s.Task.Approvals, c.Approvals)
	edit(&s.Task.Paths, c.Paths)
	edit(&s.Task.Constraints, c.Constraints)
	if c.Goal != nil {
		s.Task.Goal = *c.Goal
	}
	if c.Scratchpad != nil {
		s.Scratchpad = *c.Scratchpad
	}
	if c.Note != "" {
		s.Scratchpad = strings.TrimPrefix(s.Scratchpad+"\n"+c.Note, "\n")
	}
}

// Join adds another session's task state and scratchpad, and drops nothing of
// either. Doing it twice changes nothing.
func (s *State) Join(task memory.Task, scratchpad string) {
	s.Apply(memory.SessionChange{Decisions: task.Decisions, Approvals: task.Approvals, Paths: task.Paths, Constraints: task.Constraints})
	s.Task.Goal, s.Scratchpad = joinText(s.Task.Goal, task.Goal, "; "), joinText(s.Scratchpad, scratchpad, "\n")
}

func joinText(held, added, between string) string {
	if held == "" || added == "" || strings.Contains(between+held+between, between+added+between) {
		return cmp.Or(held, added)
	}
	return held + between + added
}

// Resume adds a checkpoint's task state and scratchpad. What s holds already stays, but for its goal.
func (s *State) Resume(c memory.Checkpoint) {
	change := memory.SessionChange{Decisions: c.Task.Decisions, Approvals: c.Task.Approvals, Paths: c.Task.Paths, Constraints: c.Task.Constraints}
	if !strings.Contains(s.Scratchpad, c.Scratchpad) {
		change.Note = c.Scratchpad
	}
	s.Apply(change)
	s.Task.Goal = cmp.Or(c.Task.Goal, s.Task.Goal)
}
