package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// lineReasons say why a line is in the block.
var lineReasons = map[string]string{
	"profile":     "From the profile, which leads when it is asked for or the question is about the user",
	"safety":      "A need of health or access, which is in every block",
	"rule":        "A standing rule or a pinned fact, which is in every block that has room",
	"omitted":     "It tells the agent that rules were left out for want of room",
	"command":     "A command that has worked in this project",
	"decision":    "A fact that was settled in this project",
	"handoff":     "How the last session in this project was left",
	"progress":    "What this session has done so far",
	"fix":         "A past failure like this one, or what resolved it",
	"change":      "An earlier change to a file that the question bears on",
	"procedure":   "The steps of a task like the one asked about",
	"match":       "It may bear on the question",
	"outdated":    "It may bear on the question but no longer holds, so it is marked",
	"replacement": "It replaced an earlier statement on the matter, or may have",
	"outcome":     "It is what came of another line",
	"context":     "Another line needs it to be understood: it is its question, its answer or whom it speaks of",
	"task":        "From this session's task or scratchpad",
	"turn":        "One of this session's last turns",
}

// warrants say what ties a match to the question.
var warrants = map[memory.Warrant]string{
	memory.WarrantRule: "it states a rule", memory.WarrantWorking: "it is from this session", memory.WarrantFact: "it states a fact",
	memory.WarrantEdge: "the graph links it to the question", memory.WarrantTime: "it is from or about the time asked for",
	memory.WarrantKeyword: "it has words of the question", memory.WarrantSimilarity: "it is close in meaning",
}

// dropReasons say why a candidate is not in the block.
var dropReasons = map[string]string{
	"irrelevant": "It does not match the question by meaning, words, date or link.",
	"unlikely":   "Its chance of mattering to the question was too low.",
	"lookalike":  "It is worded like a better match, but is about something else.",
	"duplicate":  "It repeats a better match.",
	"k":          "The most items that the question allows had been chosen already.",
	"budget":     "It was chosen, but the budget had no room left for it.",
	"rules":      "It is a rule, but did not fit in the part of the budget that rules may take.",
	"aside":      "This question cannot use it: it is not of the time or session asked about, or is a copy of the question, a raw tool call or hidden.",
	"briefed":    "The lines on the project's work answer the question in its place.",
}

// silences say why nothing was recalled.
var silences = map[string]string{
	"budget":     "The budget is too small for any of what matches.",
	"filter":     "No memory passes the question's project, tags and date.",
	"unneeded":   "The question seems to need nothing from memory.",
	"unlikely":   "Even the best match was unlikely to matter.",
	"irrelevant": "Nothing that the question could see matches it.",
}

// parts say what each part of a score measures.
var parts = map[string]string{
	"vector": "close in meaning, beside the others", "cosine": "close in meaning", "vector_before": "the turn before is close in meaning",
	"vector_after": "the turn after is close in meaning", "vector_nearby": "a nearby turn is close in meaning",
	"vector_asked": "answers a question of like meaning", "vector_session": "its session is on the topic",
	"session_best": "the closest of its session", "vector_fact": "a fact that is close in meaning",
	"keyword": "has rare words of the question", "coverage": "has much of the question's wording", "new_coverage": "brings up the question's words",
	"keyword_earlier": "an earlier turn has the words", "keyword_asked": "answers a question with the words",
	"keyword_pair": "has the words, with the turn before", "keyword_window": "has the words, with the turns around it",
	"keyword_session": "its session has the words", "feedback": "shares rare words with the best matches", "attribute": "the kind of fact asked for",
	"speaker": "said by someone named", "first_speaker": "said by the first one named", "said_in_range": "said at the time asked for",
	"said_near_range": "said near the time asked for", "event_in_range": "tells of the time asked for", "time_for_when": "gives a time, as asked",
	"number_for_amount": "gives a number, as asked", "name_for_which": "gives a name, as asked", "latest": "among the latest",
	"first_person": "about its speaker", "second_person": "about its listener", "preference": "gives a like or a dislike",
	"time_phrase": "names a time", "names": "has names", "asks": "is a question", "length": "its length",
	"fresh": "adds words to the turns before it", "opening": "early in its session", "assistant": "said by the assistant or a tool",
	"assistant_asked": "said by the assistant, as asked", "summary": "is a summary", "graph": "linked in the graph", "fact": "states a fact",
	"rule": "states a rule", "outdated": "no longer holds", "strength": "its strength after decay", "first_pass": "its score before reranking",
	"reranker": "the reranker's score", "reranker_rank": "the reranker's order", "rivals": "how good the others are",
	"best_cosine": "how close the closest is", "best_coverage": "the best match of words", "constant": "the same for all",
}

// shortfalls say what a request went without. Any other is the name of a source that failed.
var shortfalls = map[string]string{
	"memory_off":       "Memory is switched off for this user, so nothing is stored or recalled.",
	"project_excluded": "Memory is switched off in this project, so nothing is stored or recalled there.",
	"backlog":          "Some messages are still being read, and are found by keyword only.",
}

func shortfall(name string) string {
	return cmp.Or(shortfalls[name], "One source could not be used, so something may be missing: "+name+".")
}

// Explain says why a line is in the block.
func (*traceView) Explain(line *memory.Line) string {
	why := cmp.Or(lineReasons[line.Reason], line.Reason)
	if line.Reason == "match" {
		why += ": " + warrants[line.Warrant]
	}
	if line.Score > 0 {
		why += ". Its chance of being relevant is " + chance(line.Score)
	}
	return why + "."
}

func chance(score float64) string {
	if score < 0.01 {
		return "under 1%"
	}
	return percent(score)
}

// Why explains the reason that a candidate was dropped for.
func (*traceView) Why(reason string) string { return cmp.Or(dropReasons[reason], reason) }

// Part says what a part of a score measures.
func (*traceView) Part(name string) string { return cmp.Or(parts[name], name) }

// Cause says why nothing was recalled, or "" if something was.
func (t *traceView) Cause() string {
	switch {
	case t.Silence != "" || t.Prompt != "":
		return silences[t.Silence]
	case slices.Contains(t.Degraded, "memory_off"):
		return shortfalls["memory_off"]
	case slices.Contains(t.Degraded, "project_excluded"):
		return shortfalls["project_excluded"]
	}
	return "No trace says why: either this user has no memories, or none was kept of the cause."
}

// Options lists what the question was asked with.
func (t *traceView) Options() string {
	q := t.Query
	when := func(set bool, format string, value any) string {
		if !set {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	return strings.Join(each.Where([]string{
		cmp.Or(when(q.Project != "", "in the project “%s”", q.Project), "outside any project"),
		when(q.MaxChars > 0 && q.MaxTokens == 0, "with a budget of %s", count(q.MaxChars, "character")),
		when(q.MaxTokens > 0, "with a budget of %s", count(q.MaxTokens, "token")),
		when(q.K > 0, "for at most %s", count(q.K, "item")),
		when(len(q.Tags) > 0, "of memories tagged “%s”", strings.Join(q.Tags, "” and “")),
		when(!q.AsOf.IsZero(), "as of %s", date(q.AsOf)),
		when(q.Session != "", "in the session “%s”", q.Session),
		when(q.Effort == memory.EffortDeep, "with %s", "the reranker"),
		when(q.Profile, "with %s", "the profile"),
		when(q.Fill, "to %s", "fill the budget"),
		when(len(q.Without) > 0, "without %s", strings.Join(each.Map(q.Without, func(s memory.Signal) string { return string(s) }), " or ")),
	}, func(option string) bool { return option != "" }), ", ")
}
