package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestSelectFiltersBeforeItRanks(t *testing.T) {
	e := enginetest.New(t)
	messages := []memory.Message{{User: "u", Text: "The blue kettle sits behind some jars in the attic.", Metadata: map[string]any{"shelf": "high"}}}
	for i := range 400 {
		messages = append(messages, memory.Message{User: "u", Text: fmt.Sprintf("Blue kettle %d.", i)})
	}
	enginetest.Remember(t, e, messages...)
	high := func(e memory.Episode) bool { return e.Metadata["shelf"] == "high" }
	for _, without := range []memory.Signal{memory.SignalVectors, memory.SignalKeywords} {
		q := memory.Query{User: "u", Text: "blue kettle", K: 3, Without: []memory.Signal{without, memory.SignalGraph}}
		got, err := e.Select(t.Context(), memory.Selection{Query: q, Where: high})
		if err != nil || len(got.Messages) != 1 || got.Messages[0].Text != messages[0].Text {
			t.Errorf("without %s: got %+v, %v; want only the message on the high shelf", without, got, err)
		}
	}
	got, err := e.Select(t.Context(), memory.Selection{Query: memory.Query{User: "u", Text: "blue kettle", K: 390}})
	if err != nil || len(got.Messages) != 390 {
		t.Errorf("got %d messages, %v; want 390", len(got.Messages), err)
	}
}

func TestBatchesAreAllOrNothing(t *testing.T) {
	e, ctx := enginetest.New(t), t.Context()
	ids := enginetest.Remember(t, e, memory.Message{User: "ana", Text: "First."}, memory.Message{User: "bo", Text: "Second."})
	ana, bo, absent := memory.Item{User: "ana", ID: ids[0]}, memory.Item{User: "bo", ID: ids[1]}, memory.Item{User: "bo", ID: "none"}

	if err := e.CorrectAll(ctx, []memory.Correction{{Item: ana, Text: "Changed."}, {Item: absent, Text: "Changed."}}); !errors.Is(err, memory.ErrNotFound) {
		t.Errorf("CorrectAll with an unknown id = %v", err)
	}
	if _, err := e.EraseAll(ctx, []memory.Item{ana, absent}); !errors.Is(err, memory.ErrNotFound) {
		t.Errorf("EraseAll with an unknown id = %v", err)
	}
	if got, err := e.Get(ctx, ana); err != nil || got.Text != "First." {
		t.Fatalf("after two failed batches: %q, %v", got.Text, err)
	}

	if err := e.CorrectAll(ctx, []memory.Correction{{Item: bo, Text: "Once."}, {Item: ana, Text: "Changed."}, {Item: bo, Text: "Twice."}}); err != nil {
		t.Fatal(err)
	}
	if got, err := e.Get(ctx, bo); err != nil || got.Text != "Twice." {
		t.Errorf("after the batch: %q, %v", got.Text, err)
	}
	if erased, err := e.EraseAll(ctx, []memory.Item{ana, bo}); err != nil || erased.Erased != 2 {
		t.Errorf("EraseAll = %+v, %v", erased, err)
	}
}

func TestLocateStaysWithinItsView(t *testing.T) {
	e := enginetest.New(t)
	id := enginetest.Remember(t, e, memory.Message{User: "ana", Text: "Mine."})[0]
	if item, err := e.Locate(t.Context(), id); err != nil || item.User != "ana" {
		t.Errorf("Locate = %+v, %v", item, err)
	}
	for _, access := range []engine.Access{{Tenant: "other"}, {User: "bo"}} {
		if item, err := e.As(access).Locate(t.Context(), id); !errors.Is(err, memory.ErrNotFound) || item.User != "" {
			t.Errorf("as %+v: Locate = %+v, %v", access, item, err)
		}
	}
}

func TestNotesAboutThePersonFollowThem(t *testing.T) {
	const project = "tidepool"
	for _, c := range []struct {
		text       string
		scope      memory.Reach
		everywhere bool
	}{
		{text: "{{allergy safety: The user is allergic to [[nuts]].}}", everywhere: true},
		{text: "{{diet diet: The user is [[vegetarian]].}} {{convention: Lunch orders go through the [[office manager]].}}", everywhere: true},
		{text: "{{home: The user lives in [[Tartu]].}}", everywhere: true},
		{text: "{{taste: I prefer [[dark mode]].}}", everywhere: true},
		{text: "{{health past: The user had a [[cast taken off]] yesterday.}}", everywhere: true},
		{text: "{{convention always: Always use [[pnpm]].}}"},
		{text: "{{taste always: The user wants [[every commit signed]], so always sign them.}}"},
		{text: "{{setup: The staging database runs on [[port 5433]].}}"},
		{text: "{{convention: The user prefers [[tabs]] in this repo.}}"},
		{text: "The build is green again."},
		{text: "{{taste: The user likes [[tea]].}} {{setup: The build takes [[nine minutes]].}}"},
		{text: "{{allergy safety: The user is allergic to [[nuts]].}}", scope: memory.ReachProject},
		{text: "{{convention never: Never [[push to main]].}}", scope: memory.ReachEverywhere, everywhere: true},
	} {
		t.Run(c.text, func(t *testing.T) {
			e, texts := scripted(t, c.text)
			noted, err := e.TakeNote(t.Context(), memory.Note{User: "u", Text: texts[0], Project: project, Scope: c.scope})
			if err != nil || (noted.Project == "") != c.everywhere {
				t.Fatalf("TakeNote = %+v, %v; want everywhere %v", noted, err, c.everywhere)
			}
			block := enginetest.Ask(t, e, memory.Query{User: "u", Text: texts[0], Project: "other", Fill: true}).Prompt
			if strings.Contains(block, "agent's note") != c.everywhere {
				t.Errorf("another project's block is %q", block)
			}
		})
	}
}
