package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/jellydator/ttlcache/v3"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

// A turn's id is "px.DIGEST.BEFORE.PATH". Its own digest and that of the turn
// before find it again in a history that was trimmed or reworded. PATH hashes the
// session and all that led up to it, so the same words at another place are
// another turn, and the same request again is the same one.
const (
	idPrefix    = "px."
	digestChars = 12
	// opens stands in BEFORE where no turn does.
	opens = "0"
	// responseField names, in a reply's metadata, the provider's id of it.
	responseField = "response_id"

	// recentMessages is how many of a user's are searched for a resent turn.
	recentMessages = 1000
	// retryTime is how long the same opening again is taken for a retry.
	retryTime = time.Hour
)

func short(parts ...string) string { return ids.Derive("", parts...)[1 : 1+digestChars] }

// digest is blind to spacing and, since clients write arguments anew, knows a call by its id.
func (t turn) digest() string {
	if t.callID != "" {
		return short(string(t.role), "call", t.callID)
	}
	words := strings.Fields(retrieval.StripBlocks(redact.WithoutPrivate(t.text, nil)))
	return short(string(t.role), t.speaker, t.other, strings.Join(words, ""))
}

func digests(turns []turn) []string { return each.Map(turns, turn.digest) }

// A place is where a turn is stored.
type place struct{ id, session, tool string }

// A history works out which turns of one call are new, and stores them.
type history struct {
	*call
	// handled is asked before the store, and also knows what was erased since, or said while memory was off.
	handled *ttlcache.Cache[string, place]
	now     time.Time

	// recent holds the user's latest messages, newest first, once they are needed.
	recent []memory.Episode
	// in is the session that the turns go to.
	in string
	// before and path are the digest and the id of the last turn. They are blank unless the request was stored.
	before, path string
}

// A step is a turn at its place in a conversation.
type step struct {
	turn
	id string
	// alone and paired are its marks: its digest, and that with the one before.
	alone, paired string
}

// chain places turns after the one with this digest and id.
func chain(turns []turn, before, path string) []step {
	return each.Map(turns, func(t turn) step {
		digest := t.digest()
		s := step{turn: t, alone: digest, paired: digest + "." + before}
		if t.tool != "" { // some servers give every call the same id
			path += t.tool + strings.Join(strings.Fields(t.text), "")
		}
		s.id = idPrefix + s.paired + "." + short(path, digest)
		before, path = digest, s.id
		return s
	})
}

// storeRequest stores the turns that follow the last known one.
func (h *history) storeRequest(ctx context.Context) error {
	turns := h.turns
	if n := len(turns); n > 0 && turns[n-1].isAssistant() && turns[n-1].tool == "" {
		turns = turns[:n-1] // the start of the reply, which the client prescribes
	}
	if len(turns) == 0 {
		return nil
	}
	opening, answered := turns, slices.IndexFunc(turns, turn.isAssistant)
	if answered > 0 {
		opening = turns[:answered]
	}
	before := opens
	if h.follows != "" {
		before = short(h.follows)
	}
	h.in = cmp.Or(h.session, "chat_"+short(append(digests(opening), h.project, before)...))
	steps := chain(turns, before, h.project+h.in)

	known, at, err := h.lastKnown(ctx, steps)
	if err == nil && known < 0 && h.follows != "" {
		at, _, err = h.lookUp(ctx, h.follows)
	}
	switch {
	case err != nil:
	case h.kept != "": // the provider adds every call to it
		steps = chain(turns, before, h.now.String())
	case len(turns) == 1 && h.follows == "":
		err = h.open(ctx, &steps[0])
	case at.session != "" && at.session != h.in && h.session == "" && (answered >= 0 || h.follows != ""):
		h.in = at.session
		steps = chain(turns, before, h.project+h.in)
	}
	if err != nil {
		return err
	}
	fresh, err := h.unknown(ctx, steps[known+1:])
	if err == nil {
		err = h.store(ctx, fresh, "")
	}
	if last := steps[len(steps)-1]; err == nil {
		h.before, h.path = last.alone, last.id
	}
	return err
}

func (h *history) storeReply(ctx context.Context, r reply) error {
	if h.path == "" {
		return nil
	}
	return h.store(ctx, chain(r.turns, h.before, h.path), r.id)
}

// lastKnown returns the index and the place of the last resent turn that was handled before, or -1.
func (h *history) lastKnown(ctx context.Context, steps []step) (int, place, error) {
	for i, s := range slices.Backward(steps[:len(steps)-1]) {
		if s.role == memory.RoleTool {
			continue
		}
		mark := s.paired
		if i == 0 && s.isAssistant() { // what came before it was trimmed
			mark = s.alone
		}
		if at, found, err := h.lookUp(ctx, mark); found || err != nil {
			return i, at, err
		}
		if stored, found, err := h.find(ctx, s.id); found || err != nil {
			return i, place{session: stored.Session}, err
		}
	}
	return -1, place{}, nil
}

// unknown drops those of the answered turns that are known without their neighbours, which a client may have reworded.
func (h *history) unknown(ctx context.Context, steps []step) (fresh []step, err error) {
	for i, s := range steps {
		if s.role != memory.RoleTool && slices.ContainsFunc(steps[i:], step.isAssistant) {
			if _, found, err := h.lookUp(ctx, s.alone); err != nil {
				return nil, err
			} else if found {
				continue
			}
		}
		fresh = append(fresh, s)
	}
	return fresh, nil
}

// open places a turn that comes without history. If it opened a conversation before,
// it is a retry of that only while no other has been opened and little time has passed.
func (h *history) open(ctx context.Context, s *step) error {
	if _, found, err := h.find(ctx, s.id); !found {
		return err
	}
	latest, found, err := h.latest(ctx, func(m memory.Episode) bool {
		return strings.HasPrefix(m.ID, idPrefix) && strings.Contains(m.ID, "."+opens+".") && m.Role == memory.RoleUser
	})
	if found && strings.HasPrefix(latest.ID, idPrefix+s.paired) && h.now.Sub(latest.Stored) < retryTime {
		s.id, _, _ = strings.Cut(latest.ID, "+") // less the number of a long text's part
		h.in = latest.Session
	} else {
		again := short(s.id, h.now.String(), latest.ID)
		s.id, h.in = idPrefix+s.paired+"."+again, cmp.Or(h.session, "chat_"+again)
	}
	return err
}

// lookUp finds the latest turn with a mark, or the reply with that id.
func (h *history) lookUp(ctx context.Context, mark string) (place, bool, error) {
	if item := h.handled.Get(h.key(mark)); item != nil {
		return item.Value(), true, nil
	}
	prefix := idPrefix + mark + "."
	m, found, err := h.latest(ctx, func(m memory.Episode) bool {
		return m.Role != memory.RoleTool && strings.HasPrefix(m.ID, prefix) || m.Metadata[responseField] == mark
	})
	return place{m.ID, m.Session, m.Action}, found, err
}

// latest returns the last of the recent messages, in the call's project and named session, that fits.
func (h *history) latest(ctx context.Context, fits func(memory.Episode) bool) (memory.Episode, bool, error) {
	if h.recent == nil {
		page, err := h.engine.List(ctx, memory.Listing{User: h.user, Newest: true, Paging: memory.Paging{Limit: recentMessages}})
		if err != nil {
			return memory.Episode{}, false, err
		}
		h.recent = page.Items
	}
	for _, m := range h.recent {
		if m.Project == h.project && (h.session == "" || m.Session == h.session) && fits(m) {
			return m, true, nil
		}
	}
	return memory.Episode{}, false, nil
}

// store commits those of the steps whose ids are free. replyID, unless blank, is the provider's name for them.
func (h *history) store(ctx context.Context, steps []step, replyID string) error {
	var messages []memory.Message
	places := map[string]place{}
	for _, s := range steps {
		m, err := h.message(ctx, s, places)
		if err != nil {
			return err
		}
		at := place{m.ID, h.in, s.tool}
		places[s.alone], places[s.paired] = at, at
		if replyID != "" {
			places[replyID], m.Metadata = at, map[string]any{responseField: replyID}
		}
		if m.Text = strings.ToValidUTF8(m.Text, "\uFFFD"); strings.TrimSpace(m.Text) == "" {
			continue
		}
		if _, found, err := h.find(ctx, m.ID); err != nil {
			return err
		} else if !found && !slices.ContainsFunc(messages, func(other memory.Message) bool { return other.ID == m.ID }) {
			messages = append(messages, importer.Split(m, engine.MaxTextBytes)...)
		}
	}
	if len(messages) > 0 {
		if _, err := h.engine.Ingest(ctx, memory.Batch{Messages: messages}); err != nil {
			return err
		}
	}
	for mark, at := range places {
		h.handled.Set(h.key(mark), at, ttlcache.NoTTL)
	}
	return nil
}

// message words a step as a hook would. Its text is blank if it is not worth keeping.
// earlier holds the places of the steps that are stored with it.
func (h *history) message(ctx context.Context, s step, earlier map[string]place) (m memory.Message, err error) {
	m = memory.Message{User: h.user, Session: h.in, Project: h.project, Speaker: s.speaker}
	switch {
	case s.tool != "":
		m = importer.Action(m, s.callID, s.tool, json.RawMessage(s.text))
	case s.role == memory.RoleTool:
		mark := turn{role: memory.RoleAssistant, callID: s.callID}.digest()
		call, found := earlier[mark]
		if !found {
			if call, found, err = h.lookUp(ctx, mark); !found {
				return m, err
			}
		}
		_, m = importer.Finish(importer.Action(m, s.callID, call.tool, nil), retrieval.StripBlocks(s.text), s.failed)
		if s.id = call.id + work.OutputSuffix; s.failed {
			m.Outcome = "failure"
		}
	default:
		m.Role, m.Text = s.role, s.words()
	}
	m.ID = s.id
	return m, nil
}
