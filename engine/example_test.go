package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

// openExample opens a scratch store that needs no model. Leave Embedding out
// to recall by meaning too.
func openExample() (e *engine.Engine, cleanUp func()) {
	dir, err := os.MkdirTemp("", "remrag-example")
	if err != nil {
		log.Fatal(err)
	}
	e, err = engine.Open(context.Background(), engine.Config{Dir: dir, Embedding: engine.Embedding{Provider: "none"}})
	if err != nil {
		log.Fatal(err)
	}
	return e, func() {
		_ = e.Close()
		_ = os.RemoveAll(dir)
	}
}

func ExampleEngine_Query() {
	ctx := context.Background()
	e, cleanUp := openExample()
	defer cleanUp()

	_, err := e.Remember(ctx,
		memory.Message{User: "u1", ID: "a", Text: "The spare key is under the blue pot.", Time: time.Date(2025, 3, 1, 9, 0, 0, 0, time.UTC)},
		memory.Message{User: "u1", ID: "b", Text: "The bus was late again.", Time: time.Date(2025, 6, 2, 9, 0, 0, 0, time.UTC)},
	)
	if err != nil {
		log.Fatal(err)
	}
	answer, err := e.Query(ctx, memory.Query{User: "u1", Text: "Where is the spare key?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Evidence[0].Sources, answer.Evidence[0].Text)
	// Output: [a] The spare key is under the blue pot.
}

func ExampleEngine_Resume() {
	ctx := context.Background()
	e, cleanUp := openExample()
	defer cleanUp()

	monday := memory.SessionRef{User: "u1", Session: "monday"}
	if _, err := e.UpdateSession(ctx, memory.SessionChange{SessionRef: monday, Goal: new("Ship the importer")}); err != nil {
		log.Fatal(err)
	}
	checkpoint, err := e.Checkpoint(ctx, monday)
	if err != nil {
		log.Fatal(err)
	}
	session, err := e.Resume(ctx, memory.Resumption{SessionRef: memory.SessionRef{User: "u1", Session: "friday"}, ID: checkpoint.ID})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(session.Task.Goal)
	// Output: Ship the importer
}
