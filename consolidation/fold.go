package consolidation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// foldSessions folds each live session that has grown long, or was folded before.
func (p *planner) foldSessions() error {
	turns := map[string][]*Memory{}
	for _, c := range p.Changes {
		if _, live := p.Tasks[c.Session]; live && c.New {
			turns[c.Session] = append(turns[c.Session], c.Memory)
		}
	}
	folded := map[string]bool{}
	for _, s := range p.Input.Summaries {
		if s.Session != "" {
			folded[s.Session] = true
			if turns[s.Session] == nil {
				turns[s.Session] = []*Memory{} // it is looked at again, though it has nothing new
			}
		}
	}
	for _, session := range slices.Sorted(maps.Keys(turns)) {
		if folded[session] || len(turns[session]) >= p.LongSession {
			if err := p.fold(session, turns[session]); err != nil {
				return err
			}
		}
	}
	return nil
}

// NewFold plans the summary of one session, whose messages are in.Memories. Nothing fades.
func NewFold(in Input, session string) (*Plan, error) {
	p := newPlanner(in)
	return p.Plan, p.fold(session, in.Memories)
}

// FoldTurns sums up one session's turns. The caller holds the user's lock.
func (c *Consolidator) FoldTurns(ctx context.Context, user journal.User, session string) (contract memory.Contract, err error) {
	for attempt := 0; attempt == 0 || errors.Is(err, errStale) && attempt < maxAttempts; attempt++ {
		contract, err = c.foldTurns(ctx, user, session)
	}
	return contract, err
}

func (c *Consolidator) foldTurns(ctx context.Context, user journal.User, session string) (memory.Contract, error) {
	in := Input{Now: c.Now()}
	err := c.DB.Read(ctx, func(tx *sqldb.Tx) error {
		keys, err := episodic.InSession(tx, user.ID, session)
		if err != nil || len(keys) == 0 {
			return err
		}
		if user, err = journal.Get(tx, user.ID); err != nil {
			return err
		}
		if in.Summaries, err = semantic.SessionSummaries(tx, user.ID, session); err != nil {
			return err
		}
		in.Memories, err = readMemories(tx, user, keys)
		return err
	})
	if err != nil || len(in.Memories) == 0 {
		return memory.Contract{OK: true}, err
	}
	if err := c.completeInput(ctx, user, &in); err != nil {
		return memory.Contract{}, err
	}
	if in.Tasks, err = c.Sessions.Tasks(ctx, user.ID); err != nil {
		return memory.Contract{}, err
	}
	plan, err := NewFold(in, session)
	if err != nil {
		return memory.Contract{}, err
	}
	contract := Check(in, plan)
	if !contract.OK {
		return contract, nil
	}
	// It takes the place of what a pass wrote, so undoing that pass must drop it.
	var number int64
	for _, summary := range in.Summaries {
		number = max(number, summary.Pass)
	}
	return contract, c.writeUnlessErased(ctx, user, func(w *journal.Write) error {
		return cmp.Or(semantic.DropSummaries(w, plan.Retired), saveDrafts(w, plan.Summaries, number))
	})
}

// fold brings a session's summaries up to date. It has one for each project that it spoke of.
func (p *planner) fold(session string, turns []*Memory) error {
	byProject := map[string][]*Memory{}
	for _, m := range turns {
		if importance.KindOf(m.Message) != importance.Output {
			byProject[m.Project] = append(byProject[m.Project], m)
		}
	}
	for _, s := range p.Input.Summaries {
		if s.Session != session {
			continue
		}
		sources := each.Set(s.Sources)
		joiners := slices.DeleteFunc(byProject[s.Project], func(m *Memory) bool { return sources[m.Key] })
		delete(byProject, s.Project)
		if err := p.refold(s, joiners); err != nil {
			return err
		}
	}
	for _, project := range slices.Sorted(maps.Keys(byProject)) {
		members := byWorth(byProject[project])
		p.draft(semantic.Summary{ID: "f" + strings.TrimPrefix(members[0].Ref, "m"), Session: session, Formed: len(members)}, members, reasonFolded)
	}
	return nil
}

func (p *planner) refold(s semantic.Summary, joiners []*Memory) error {
	if s.Text != "" && len(joiners) == 0 {
		return nil
	}
	if s.Text != "" && len(s.Sources)+len(joiners) < 2*s.Formed {
		return p.grow(s, joiners)
	}
	members, err := p.memories(s.Sources)
	members = byWorth(append(members, joiners...))
	p.Retired = append(p.Retired, s.Key)
	p.draft(semantic.Summary{ID: s.ID, Session: s.Session, Formed: len(members)}, members, reasonFolded)
	return err
}

// byWorth returns messages with those that state facts first, then by their words.
func byWorth(memories []*Memory) []*Memory {
	return slices.SortedFunc(slices.Values(memories), func(a, b *Memory) int {
		return cmp.Or(vec.Bit[int](b.states(whole(b)))-vec.Bit[int](a.states(whole(a))), cmp.Compare(b.Worth.Content, a.Worth.Content), inOrderSaid(b, a))
	})
}

// keptLines is how many of a scratchpad's last lines folding leaves.
const keptLines = 10

// FoldScratchpad returns what stays of a scratchpad: its last lines, and those that mention the task state.
func FoldScratchpad(scratchpad string, task memory.Task) string {
	items, lines := taskItems(map[string]memory.Task{"": task}), strings.Split(scratchpad, "\n")
	var kept []string
	for i, line := range lines {
		if i >= len(lines)-keptLines || len(mentions(line, items)) > 0 {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}
