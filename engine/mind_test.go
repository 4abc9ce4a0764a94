package engine_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Short histories are where the fixed costs of each index weigh most.
func TestManySmallUsersStayWithinTheCache(t *testing.T) {
	const users, each, limit = 300, 10, 2 << 20
	cfg := enginetest.Embedded(t)
	cfg.CacheBytes, cfg.MaxTraces = limit, -1
	set := must(bench.Generate(bench.Plan{Messages: users * each, Users: 1, Seed: 1}))(t)
	for i := range set.Messages {
		set.Messages[i].User = fmt.Sprint("u", i/each%users)
	}
	filler := enginetest.Open(t, cfg)
	enginetest.Remember(t, filler, set.Messages...)
	e := enginetest.Open(t, cfg)
	ask := func(user int) {
		enginetest.Ask(t, e, memory.Query{User: fmt.Sprint("u", user), Text: "Where do I live?"})
	}
	ask(0)
	before := liveHeap()
	for user := range users {
		ask(user)
	}
	grown := liveHeap() - before
	t.Logf("the heap grew by %d bytes", grown)
	if grown > limit*5/4 || grown < limit/2 {
		t.Errorf("a full cache of %d bytes takes %d", limit, grown)
	}
}
