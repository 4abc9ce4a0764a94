package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// A section is one kind of state that an export holds beside its messages. It
// names messages by their ids, which mean the same in another store.
type section struct {
	kind   string
	export func(*exporting) error
	// read checks a line's data and takes out its secrets. save then stores it.
	read func(e *Store, data []byte) (save func(*restoring) error, err error)
}

// sections lists them in the order in which they are written and restored.
func sections() []section {
	return []section{
		sectionOf("arrivals", func(x *exporting) ([]arrival, error) { return x.arrivals, nil }, checkArrival, restoreArrival),
		sectionOf("history", exportHistories, checkHistory, restoreHistory),
		sectionOf("inferences", exportInferences, checkInference, restoreInference),
		sectionOf("findings", exportFindings, checkFindings, restoreFindings),
		sectionOf("marks", exportMarks, checkMark, restoreMark),
		sectionOf("associations", exportAssociations, nil, restoreAssociation),
		sectionOf("archive", exportFades, checkFade, restoreFade),
		sectionOf("summaries", exportSummaries, checkSummary, restoreSummary),
		sectionOf("feedback", exportFeedback, checkFeedback, restoreFeedback),
		sectionOf("candidates", exportCandidates, checkCandidate, restoreCandidate),
		sectionOf("sleep", exportLastSleep, checkLastSleep, restoreLastSleep),
		sectionOf("checkpoints", exportCheckpoints, checkCheckpoint, restoreCheckpoint),
		sectionOf("sessions", exportSessions, checkLiveSession, restoreSession),
		sectionOf("folders", exportFolders, checkFolder, restoreFolder),
		sectionOf("exclusions", exportExclusions, checkExclusion, restoreExclusion),
		sectionOf("switch", exportSwitch, nil, restoreSwitch),
	}
}

// sectionOf makes a section of items. restore must leave alone what the user has
// already. If it returns [memory.ErrNotFound], the item is counted as skipped.
func sectionOf[T any](kind string, list func(*exporting) ([]T, error), check func(*Store, *T) error, restore func(*restoring, T) error) section {
	export := func(x *exporting) error {
		items, err := list(x)
		if err != nil {
			return err
		}
		return writeState(x, kind, items)
	}
	read := func(e *Store, data []byte) (func(*restoring) error, error) {
		var line struct {
			Data []T `json:"data"`
		}
		if err := wire.Decode(fmt.Appendf(nil, `{"data":%s}`, data), &line); err != nil {
			return nil, err
		}
		for i := 0; check != nil && i < len(line.Data); i++ {
			if err := check(e, &line.Data[i]); err != nil {
				return nil, valid.Within(err, fmt.Sprintf("data[%d]", i))
			}
		}
		return func(r *restoring) error {
			for _, item := range line.Data {
				if err := restore(r, item); errors.Is(err, memory.ErrNotFound) {
					r.orphans++
				} else if err != nil {
					return err
				}
			}
			return consolidation.Archive(r.w, r.fades)
		}, nil
	}
	return section{kind, export, read}
}

// A restoring is the transaction that stores one line of state.
type restoring struct {
	*Store
	w       *journal.Write
	orphans int
	// joining is set if the state was another user's, and so is not what this one holds already.
	joining bool
	warn    func(format string, args ...any)
	// fades are noted until the line ends, since the archive takes many texts at a time.
	fades    map[memory.Key]episodic.Fade
	sessions []liveSession
}

// keys returns the keys of messages, or [memory.ErrNotFound] if one is missing.
func (r *restoring) keys(ids ...string) ([]memory.Key, error) {
	return each.TryMap(ids, func(id string) (memory.Key, error) { return episodic.Identify(r.w.Tx, r.w.User, id) })
}

// find returns a message with its whole text.
func (r *restoring) find(id string) (memory.Episode, error) {
	if err := valid.Name("id", id, true); err != nil {
		return memory.Episode{}, err
	}
	return episodic.Find(r.w.Tx, r.w.User, id)
}

func (p *importPass) restore(ctx context.Context, record importer.Record) error {
	all := sections()
	i := slices.IndexFunc(all, func(s section) bool { return s.kind == record.Kind })
	if i < 0 {
		return valid.Errorf(importer.KindField, "%.40q is no kind of line that this release knows; upgrade remrag", record.Kind)
	}
	if record.Data == nil {
		return valid.Errorf("data", "it is missing; export the user again")
	}
	name := record.Message.User
	save, err := all[i].read(p.Store, record.Data)
	if err = cmp.Or(err, p.Redactor.Name("user", name)); err != nil || !p.storing {
		return err
	}
	if _, off, err := p.lookup(ctx, name); off || err != nil {
		return err
	}
	p.restored = true
	r := &restoring{Store: p.Store, joining: !p.named[name], warn: p.warn, fades: map[memory.Key]episodic.Fade{}}
	err = journal.StepNamed(ctx, p.DB, p.Tenant, name, func(w *journal.Write) error {
		r.w = w
		return save(r)
	})
	if err == nil && len(r.sessions) > 0 {
		err = r.saveSessions(ctx, r.w.User.ID)
	}
	p.skip("state of a message that is missing or changed", r.orphans)
	return err
}

func requireTime(field string, t time.Time) error {
	if t.IsZero() {
		return valid.Errorf(field, "it is missing; export the user again")
	}
	return valid.Time(field, t)
}

// An arrival is when some messages were first stored.
type arrival struct {
	Time     time.Time `json:"time"`
	Messages []string  `json:"messages"`
}

func checkArrival(_ *Store, a *arrival) error { return requireTime("time", a.Time) }

func restoreArrival(r *restoring, a arrival) error {
	for _, id := range a.Messages {
		key, err := episodic.Identify(r.w.Tx, r.w.User, id)
		if err == nil {
			err = episodic.Backdate(r.w, key, a.Time)
		}
		if err != nil && !errors.Is(err, memory.ErrNotFound) { // a message that was left out loses nothing
			return err
		}
	}
	return nil
}

// A history is the wordings that a message had before it was last corrected.
type history struct {
	Message string            `json:"message"`
	Earlier []memory.Revision `json:"earlier"`
	Updated time.Time         `json:"updated"`
}

func exportHistories(x *exporting) (histories []history, err error) {
	episodes, err := episodic.Get(x.tx, x.user, x.corrected...)
	for _, episode := range episodes {
		revisions, err := episodic.History(x.tx, x.user, episode)
		if err != nil {
			return nil, err
		}
		histories = append(histories, history{x.ids[episode.Key], revisions[:len(revisions)-1], episode.Updated})
	}
	return histories, err
}

func checkHistory(e *Store, h *history) error {
	err := requireTime("updated", h.Updated)
	for i, r := range h.Earlier {
		err = cmp.Or(err, valid.Text("text", r.Text, true, valid.MaxTextBytes), requireTime("time", r.Time))
		h.Earlier[i].Text = e.Redactor.Text(r.Text, nil)
	}
	return err
}

func restoreHistory(r *restoring, h history) error {
	keys, err := r.keys(h.Message)
	if err != nil {
		return err
	}
	return episodic.RestoreHistory(r.w, keys[0], h.Earlier, h.Updated)
}

func exportInferences(x *exporting) (inferences []memory.Inference, err error) {
	err = semantic.EachInference(x.tx, x.user.ID, func(key memory.Key, in memory.Inference) {
		in.Source = x.ids[key]
		inferences = append(inferences, in)
	})
	return inferences, err
}

func checkInference(e *Store, in *memory.Inference) error {
	in.Text, in.Quote = e.Redactor.Text(in.Text, nil), e.Redactor.Text(in.Quote, nil)
	return valid.Text("text", in.Text, true, valid.MaxFactBytes)
}

func restoreInference(r *restoring, in memory.Inference) error {
	source, err := r.find(in.Source)
	if err == nil {
		_, err = semantic.SaveInference(r.w, source, in)
	}
	if errors.Is(err, memory.ErrInvalid) {
		return memory.ErrNotFound // the message does not bear it out
	}
	return err
}

func exportMarks(x *exporting) ([]memory.FactMark, error) {
	marks, err := semantic.Marks(x.tx, x.user.ID)
	for i := 0; i < len(marks) && err == nil; i++ {
		if marks[i].Message, err = x.written(marks[i].Message); err == nil {
			marks[i].By, err = x.written(marks[i].By)
		}
	}
	return marks, err
}

func checkMark(e *Store, m *memory.FactMark) error {
	if m.Quote = e.Redactor.Text(m.Quote, nil); (m.Mark == memory.MarkCorrected || m.Mark.Inferred()) != (m.By != "") {
		return valid.Errorf("by", "a correction or a settled doubt names the later message, and no other mark does")
	}
	return cmp.Or(valid.Name("mark", string(m.Mark), true), valid.Choice("mark", m.Mark, memory.MarkPinned, memory.MarkRetracted, memory.MarkCorrected, memory.MarkReopened,
		memory.MarkInferredReplaced, memory.MarkInferredKept, memory.MarkInferredUnsure),
		valid.Text("quote", m.Quote, true, valid.MaxTextBytes), requireTime("time", m.Time))
}

func restoreMark(r *restoring, m memory.FactMark) error {
	keys, err := r.keys(m.Message, cmp.Or(m.By, m.Message))
	if err != nil {
		return err
	}
	if m.By == "" {
		keys[1] = 0
	}
	_, err = semantic.SaveMark(r.w, keys[0], m.Quote, m.Mark, keys[1], m.Time)
	return err
}

func exportAssociations(x *exporting) (pairs [][2]string, err error) {
	err = graphmem.EachAssociation(x.tx, x.user.ID, func(a, b memory.Key) { pairs = append(pairs, [2]string{x.ids[a], x.ids[b]}) })
	return pairs, err
}

func restoreAssociation(r *restoring, pair [2]string) error {
	keys, err := r.keys(pair[:]...)
	if err == nil {
		_, err = graphmem.Associate(r.w, keys[0], keys[1])
	}
	return err
}

func exportCheckpoints(x *exporting) ([]memory.Checkpoint, error) {
	return working.Checkpoints(x.tx, x.user.ID)
}

// checkTask checks a session's name and state, and takes out its secrets.
func (e *Store) checkTask(session string, task *memory.Task, scratchpad *string) error {
	task.Goal, *scratchpad = e.Redactor.Text(task.Goal, nil), e.Redactor.Text(*scratchpad, nil)
	for _, list := range []*[]string{&task.Decisions, &task.Approvals, &task.Paths, &task.Constraints} {
		*list = e.Redactor.Texts(*list, nil)
	}
	return cmp.Or(valid.Name("session", session, true), e.Redactor.Name("session", session), valid.Text("scratchpad", *scratchpad, false, valid.MaxTextBytes))
}

func checkCheckpoint(e *Store, c *memory.Checkpoint) error {
	return cmp.Or(valid.Name("id", c.ID, true), requireTime("time", c.Time), e.checkTask(c.Session, &c.Task, &c.Scratchpad))
}

func restoreCheckpoint(r *restoring, c memory.Checkpoint) error {
	return working.SaveCheckpoint(r.w.Tx, r.w.User.ID, c)
}

// A liveSession is working memory that has not expired.
type liveSession struct {
	Session    string      `json:"session"`
	Turns      []string    `json:"turns,omitempty"`
	Task       memory.Task `json:"task,omitzero"`
	Scratchpad string      `json:"scratchpad,omitempty"`
	Expires    time.Time   `json:"expires"`

	found []memory.Episode // the turns, in the store that it is restored to
}

func exportSessions(x *exporting) (sessions []liveSession, err error) {
	for _, name := range slices.Sorted(maps.Keys(x.sessions)) {
		state := x.sessions[name]
		live := liveSession{Session: name, Task: state.Task, Scratchpad: state.Scratchpad, Expires: state.Expires}
		live.Turns = each.Found(state.Keys(), x.ids)
		if !live.Expires.IsZero() { // or else it expired just now
			sessions = append(sessions, live)
		}
	}
	return sessions, nil
}

func checkLiveSession(e *Store, s *liveSession) error {
	return cmp.Or(requireTime("expires", s.Expires), e.checkTask(s.Session, &s.Task, &s.Scratchpad))
}

// restoreSession only finds the turns. The rest follows the commit, since working memory may be on a server.
func restoreSession(r *restoring, live liveSession) error {
	for _, id := range each.Distinct(live.Turns) {
		turn, err := episodic.Find(r.w.Tx, r.w.User, id)
		if err == nil {
			live.found = append(live.found, turn)
		} else if !errors.Is(err, memory.ErrNotFound) {
			return err
		}
	}
	r.sessions = append(r.sessions, live)
	return nil
}

func (r *restoring) saveSessions(ctx context.Context, user int64) error {
	var overflow []memory.Checkpoint
	err := r.Sessions.Write(ctx, func(store working.Store) error {
		return each.Try(r.sessions, func(live liveSession) error {
			session := r.Sessions.Session(store, user, live.Session)
			fits, err := r.join(ctx, session, live)
			if !fits {
				id := ids.Derive("c", live.Session, fmt.Sprint(live.Task), live.Scratchpad)
				r.warn("session %.80q cannot hold both users' task state and scratchpad, so what came with it is in checkpoint %s", live.Session, id)
				overflow = append(overflow, memory.Checkpoint{ID: id, Session: live.Session, Time: session.Now, Task: live.Task, Scratchpad: live.Scratchpad})
			}
			return err
		})
	})
	if err != nil || len(overflow) == 0 {
		return err
	}
	return journal.Step(ctx, r.DB, user, func(w *journal.Write) error {
		return each.Try(overflow, func(c memory.Checkpoint) error { return working.SaveCheckpoint(w.Tx, user, c) })
	})
}

// join adds live to a session. If its task state and scratchpad do not fit, it adds only the turns.
func (r *restoring) join(ctx context.Context, session working.Session, live liveSession) (fits bool, err error) {
	session.TTL = min(session.TTL, live.Expires.Sub(session.Now))
	present, err := session.Load(ctx)
	if err != nil || session.TTL <= 0 || !present.Expires.IsZero() && !r.joining {
		return true, err
	}
	session.TTL = max(session.TTL, present.Expires.Sub(session.Now))
	addTurns := func(s *working.State) { s.AddTurns(r.Sessions.Turns, live.found...) }
	_, err = session.Update(ctx, func(s *working.State) {
		s.Join(live.Task, live.Scratchpad)
		addTurns(s)
	})
	if !errors.Is(err, memory.ErrTooLarge) || present.Expires.IsZero() {
		return true, err
	}
	_, err = session.Update(ctx, addTurns)
	return false, err
}

// exportSwitch says so if the user's memory is off. A copy leaves the other user's switch as it is.
func exportSwitch(x *exporting) ([]string, error) {
	if off, err := journal.SwitchedOff(x.tx, x.Tenant, x.user.Name); !off || err != nil || x.into.Name != "" {
		return nil, err
	}
	return []string{"off"}, nil
}

func restoreSwitch(r *restoring, position string) error {
	if position != "off" {
		return nil
	}
	return journal.Switch(r.w.Tx, r.Tenant, r.w.User.Name, false)
}
