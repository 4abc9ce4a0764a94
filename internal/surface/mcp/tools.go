package mcp

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

func (s server) addTools() {
	adds := func() *sdk.ToolAnnotations { return &sdk.ToolAnnotations{DestructiveHint: new(false)} }
	reads := func() *sdk.ToolAnnotations { return &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true} }
	addTool(s, sdk.Tool{
		Name: "remember", Title: "Remember", Annotations: adds(),
		Description: "Store a note for later conversations: a fact about the user, a preference, a rule they set, a decision or a lesson. " +
			"Write one matter per note, in whole sentences that make sense alone. To update something, store what is true now; " +
			"your earlier note is then marked outdated. A note never overrides what the user said themselves.",
	}, Caller.remember)
	addTool(s, sdk.Tool{
		Name: "recall", Title: "Recall", Annotations: reads(),
		Description: "Get what you should know before you reply or act: the user's standing rules, the current task state, " +
			"and the dated past statements that bear on the text. Call it at the start of each request. " +
			"A line marked [outdated is no longer true. The ids that follow the block are for feedback and forget.",
	}, Caller.recall)
	addTool(s, sdk.Tool{
		Name: "search", Title: "Search memories", Annotations: reads(),
		Description: "List the memories that meet all the given criteria, with their ids, a page at a time. With no criteria it lists all. " +
			"Use it to browse, to look within dates, or to find what to forget; to answer a request, use recall. Given an id, it reads that memory in full.",
	}, Caller.search)
	addTool(s, sdk.Tool{
		Name: "forget", Title: "Forget", Annotations: &sdk.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true},
		Description: "Erase memories for good, with all that was derived from them. This cannot be undone: use it when the user asks you to forget something, " +
			"with ids from search or recall. See what would go with dry_run, and set copies so that no duplicate or reply keeps the words. If something has merely changed, use remember.",
	}, Caller.forget)
	addTool(s, sdk.Tool{
		Name: "feedback", Title: "Give feedback", Annotations: adds(),
		Description: "Say which recalled memories helped and which misled. Those that helped rank higher and fade more slowly; the others sink.",
	}, Caller.feedback)
	addTool(s, sdk.Tool{
		Name: "task", Title: "Task state and scratchpad", Annotations: &sdk.ToolAnnotations{DestructiveHint: new(true)},
		Description: "Read or change the state of the work in hand: its goal, open decisions, pending approvals, touched paths, constraints and a scratchpad. " +
			"With no arguments it only reads. The state outlasts a restart or a shortened context, shows in recall, and expires when left alone; " +
			"put what must last in remember.",
	}, Caller.task)
}

type rememberInput struct {
	Text  string       `json:"text" doc:"The note, such as \"The user is allergic to nuts.\" or \"Always run the linter before a commit.\""`
	Scope memory.Reach `json:"scope,omitempty" enum:"project,everywhere" doc:"Where it holds: only in the current project, or in all. If left out, what is true of the person holds everywhere, and the rest only in this project."`
	Tags  []string     `json:"tags,omitempty" doc:"Labels to search by."`
}

// encodeWait bounds a write's wait for its encoding, which may include the model's
// download. It is under the minute after which clients commonly give up.
const encodeWait = 30 * time.Second

func (c Caller) remember(ctx context.Context, in rememberInput) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, encodeWait)
	defer cancel()
	receipt, err := c.Engine.TakeNote(ctx, memory.Note{User: c.User, Text: in.Text, Tags: in.Tags, Project: c.Project, Scope: in.Scope})
	if err != nil {
		return nil, err
	}
	if receipt.Added == 0 {
		return nil, valid.Errorf("text", "%s", cmp.Or(strings.Join(receipt.Warnings, "; "), "not stored: it holds nothing but a recalled block or private text"))
	}
	scope := memory.ReachEverywhere
	if receipt.Project != "" {
		scope = memory.ReachProject
	}
	return asJSON(struct {
		ID       string          `json:"id"`
		Scope    memory.Reach    `json:"scope"`
		Redacted memory.Redacted `json:"redacted,omitempty"`
		Warnings []string        `json:"warnings,omitempty"`
	}{receipt.IDs[0], scope, receipt.Redacted, receipt.Warnings})
}

type recallInput struct {
	Text     string        `json:"text" doc:"The user's request, or your own question, in plain words."`
	MaxChars int           `json:"max_chars,omitempty" doc:"The block's budget. The default is 2,000, and the most is 10,000."`
	Effort   memory.Effort `json:"effort,omitempty" enum:"fast,deep" doc:"Deep is slower and orders the results better."`
	AsOf     time.Time     `json:"as_of,omitzero" doc:"Answer from what had been said by then, such as 2025-03-01."`
	Profile  bool          `json:"profile,omitempty" doc:"Lead with a few lines on who the user is. Once in a conversation is enough."`
	Fill     bool          `json:"fill,omitempty" doc:"Use the whole budget, even on memories that are unlikely to matter."`
	Session  string        `json:"session,omitempty" doc:"Only if you gave one to the task tool."`
}

func (c Caller) recall(ctx context.Context, in recallInput) ([]string, error) {
	answer, err := c.Engine.Query(ctx, memory.Query{
		User: c.User, Project: c.Project, Session: c.session(in.Session),
		Text: in.Text, MaxChars: min(in.MaxChars, pageChars), Effort: in.Effort, AsOf: in.AsOf, Profile: in.Profile, Fill: in.Fill,
	})
	if err != nil {
		return nil, err
	}
	block := cmp.Or(answer.Prompt, "Nothing in memory bears on this.")
	if len(answer.Evidence) == 0 && len(answer.Degraded) == 0 {
		return []string{block}, nil
	}
	type handle struct {
		ID       string `json:"id"`
		From     string `json:"from"`
		Starts   string `json:"starts"`
		Outdated bool   `json:"outdated,omitempty"`
	}
	handles := each.Map(answer.Evidence, func(item memory.Evidence) handle {
		return handle{item.ID, author(item), text.Clip(item.Text, handleChars+1), item.Outdated}
	})
	index, err := asJSON(struct {
		TraceID  string   `json:"trace_id"`
		Memories []handle `json:"memories,omitempty"`
		Degraded []string `json:"degraded,omitempty"`
	}{answer.TraceID, handles, answer.Degraded})
	return append([]string{block}, index...), err
}

// author says who a memory is from.
func author(item memory.Evidence) string {
	switch {
	case item.Origin == memory.OriginNote:
		return "agent's note"
	case item.Layer == memory.LayerSemantic:
		return "summary"
	case item.Layer == memory.LayerProcedural:
		return "procedure"
	case item.Speaker != "":
		return string(item.Role) + " (" + text.Clip(item.Speaker, handleChars+1) + ")"
	}
	return string(item.Role)
}

// maxIDs bounds the ids of one call, and so its reply.
const maxIDs = 100

func checkIDs(field string, ids []string) error {
	if len(ids) == 0 || len(ids) > maxIDs {
		return valid.Errorf(field, "there are %d; give 1 to %d ids from search or recall", len(ids), maxIDs)
	}
	return nil
}

type forgetInput struct {
	IDs    []string `json:"ids" doc:"Up to 100 ids from search or recall."`
	Copies bool     `json:"copies,omitempty" doc:"Also erase the duplicates, and the replies that repeat the words."`
	DryRun bool     `json:"dry_run,omitempty" doc:"Only list what would go, and which old facts would hold again."`
}

func (c Caller) forget(ctx context.Context, in forgetInput) ([]string, error) {
	if err := checkIDs("ids", in.IDs); err != nil {
		return nil, err
	}
	erased, err := c.Engine.Forget(ctx, memory.Erasure{User: c.User, IDs: in.IDs, Copies: in.Copies, DryRun: in.DryRun})
	if err != nil {
		return nil, err
	}
	if erased.Erased == 0 {
		return nil, memory.Errorf(memory.ErrNotFound, "ids", "none names a memory of this user's; find the ids with search")
	}
	copies := len(erased.Duplicates) + len(erased.Echoes)
	longest := max(cut(&erased.Messages, &erased.Duplicates, &erased.Echoes), cut(&erased.Facts, &erased.Remaining, &erased.Reopened, &erased.Closed))
	reply, err := asJSON(erased)
	if longest > maxIDs {
		reply = append(reply, fmt.Sprintf("Each list stops at %d; the longest has %d.", maxIDs, longest))
	}
	if copies > 0 && !in.Copies && !in.DryRun {
		reply = append(reply, "The duplicates and echoes still hold the words. To erase them too, call forget with their ids and copies.")
	}
	return reply, err
}

// cut shortens each list to maxIDs, and returns how long the longest was.
func cut[T any](lists ...*[]T) (longest int) {
	for _, list := range lists {
		longest, *list = max(longest, len(*list)), (*list)[:min(len(*list), maxIDs)]
	}
	return longest
}

type feedbackInput struct {
	Used    []string `json:"used,omitempty" doc:"The ids of memories that helped."`
	Wrong   []string `json:"wrong,omitempty" doc:"The ids of memories that were wrong or misleading."`
	TraceID string   `json:"trace_id,omitempty" doc:"The trace_id of the recall that returned them."`
}

func (c Caller) feedback(ctx context.Context, in feedbackInput) ([]string, error) {
	if err := checkIDs("used", append(in.Used, in.Wrong...)); err != nil {
		return nil, err
	}
	noted, err := c.Engine.Feedback(ctx, memory.Feedback{User: c.User, TraceID: in.TraceID, Used: in.Used, Wrong: in.Wrong})
	if err != nil {
		return nil, err
	}
	if noted.Used+noted.Wrong == 0 && len(noted.Missing) > 0 {
		return nil, memory.Errorf(memory.ErrNotFound, "used", "no id names a message or summary of this user's; take them from recall")
	}
	return asJSON(noted)
}

// session names the working memory of a call. Each project has its own, which a
// restarted agent finds again.
func (c Caller) session(name string) string {
	if c.Project == "" {
		return cmp.Or(name, "mcp")
	}
	return cmp.Or(name, project.Session(c.Project))
}

type taskInput struct {
	Goal        *string  `json:"goal,omitempty" doc:"Replaces the goal."`
	Decisions   []string `json:"decisions,omitempty" doc:"Open decisions to add."`
	Approvals   []string `json:"approvals,omitempty" doc:"Pending approvals to add."`
	Paths       []string `json:"paths,omitempty" doc:"Touched files to add."`
	Constraints []string `json:"constraints,omitempty" doc:"Constraints to add."`
	Remove      []string `json:"remove,omitempty" doc:"Items of those four lists that are settled, word for word."`
	Note        string   `json:"note,omitempty" doc:"A line to add to the scratchpad."`
	Scratchpad  *string  `json:"scratchpad,omitempty" doc:"Replaces the scratchpad."`
	Clear       bool     `json:"clear,omitempty" doc:"Drop all of the state, when the task is done."`
	Session     string   `json:"session,omitempty" doc:"A name that keeps this task apart from others running in the same project."`
	Cursor      string   `json:"cursor,omitempty" doc:"Read on from where the last reply ended."`
}

func (c Caller) task(ctx context.Context, in taskInput) ([]string, error) {
	ref := memory.SessionRef{User: c.User, Session: c.session(in.Session)}
	change := memory.SessionChange{
		Goal: in.Goal, Decisions: in.Decisions, Approvals: in.Approvals, Paths: in.Paths, Constraints: in.Constraints,
		Remove: in.Remove, Note: in.Note, Scratchpad: in.Scratchpad,
	}
	changes := !reflect.ValueOf(change).IsZero()
	var (
		session memory.Session
		err     error
	)
	switch {
	case (changes || in.Clear) && in.Cursor != "":
		err = valid.Errorf("cursor", "it comes beside a change; make the change first, then read on")
	case changes && in.Clear:
		err = valid.Errorf("clear", "it comes beside a change; clear first, then start the new task")
	case in.Clear:
		session, err = c.Engine.ClearSession(ctx, ref)
	case changes:
		change.SessionRef = ref
		session, err = c.Engine.UpdateSession(ctx, change)
	default:
		if err = c.checkOn(ctx); err == nil {
			session, err = c.Engine.Session(ctx, ref)
		}
	}
	if err != nil {
		return nil, err
	}
	state, next, err := pageOf(describeTask(session), in.Cursor)
	if next != "" {
		return []string{state, fmt.Sprintf("There is more: call task with cursor %q.", next)}, nil
	}
	return []string{state}, err
}

func describeTask(session memory.Session) string {
	var b strings.Builder
	section := func(title string, items ...string) {
		if len(items) == 0 || items[0] == "" {
			return
		}
		b.WriteString(title + ":\n")
		for _, item := range items {
			b.WriteString("- " + strings.ReplaceAll(item, "\n", "\n  ") + "\n")
		}
	}
	section("Goal", session.Task.Goal)
	section("Constraints", session.Task.Constraints...)
	section("Open decisions", session.Task.Decisions...)
	section("Pending approvals", session.Task.Approvals...)
	section("Touched paths", session.Task.Paths...)
	if session.Scratchpad != "" {
		b.WriteString("Scratchpad:\n" + session.Scratchpad + "\n")
	}
	return cmp.Or(b.String(), "No task is in hand.")
}
