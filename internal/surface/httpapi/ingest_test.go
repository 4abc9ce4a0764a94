package httpapi_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestIngestTakesAChatAsAModelsAPIHasIt(t *testing.T) {
	e := enginetest.NewPlain(t)
	reply := send(httpapi.New(e, httpapi.Config{}), "POST /ingest", `{"user": "u", "session": "s", "messages": [
		{"role": "developer", "content": "Be brief."},
		{"role": "user", "name": "Ana", "content": [{"type": "text", "text": "Whose hive?"}, {"type": "image_url", "image_url": {"url": "x"}}]},
		{"role": "assistant", "content": null, "refusal": null, "tool_calls": [{"id": "c", "function": {"name": "look"}}]},
		{"role": "tool", "tool_call_id": "c", "content": "Ilse's"},
		{"role": "assistant", "text": " "},
		{"session": "t", "text": "Thanks."}]}`)
	var receipt memory.Receipt
	if err := json.Unmarshal(reply.Body.Bytes(), &receipt); err != nil || receipt.Skipped != 2 || len(receipt.IDs) != 6 || receipt.IDs[4] != "" || len(receipt.Warnings) != 1 {
		t.Fatalf("got %s", reply.Body)
	}
	var got []string
	for m, err := range e.Messages(t.Context(), "u") {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s %s %s: %s", m.Session, m.Role, m.Speaker, m.Text))
	}
	if want := []string{"s system : Be brief.", "s user Ana: Whose hive?", "s tool : Ilse's", "t user : Thanks."}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
