package bert

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

// Query is [Model.Embed] for one short text that someone waits for, and also returns the
// state of its first token. With twoCores it gives the same, and keeps a second core busy until it returns.
func (m *Model) Query(s subword.Sequence, twoCores bool) (vector, first []float32, err error) {
	var t *team
	if twoCores {
		t = new(team)
		defer t.over.Store(true)
		go t.help()
	}
	w, err := m.run([]subword.Sequence{s}, t)
	if err != nil {
		return nil, nil, err
	}
	defer m.workspaces.Put(w)
	return m.unitMean(w.states.values[:w.rows*Width]), slices.Clone(w.states.row(0)), nil
}

// A team is a goroutine and its helper. A job takes less time than waking a
// thread does, so they wait for each other by spinning.
type team struct {
	job  atomic.Pointer[job]
	over atomic.Bool
}

const teamSize = 2

// A job is the helper's half of some work. Whoever takes it from the team does it.
type job struct {
	do   func()
	done atomic.Bool
}

// share has the members of t do n items between them, each a run of its own.
// If t is nil, or its helper gets no core, the caller does them all.
func (t *team) share(n int, do func(member, first, end int)) {
	if t == nil {
		do(0, 0, n)
		return
	}
	j := &job{do: func() { do(1, n/2, n) }}
	t.job.Store(j)
	do(0, 0, n/2)
	t.work()
	spinUntil(j.done.Load)
}

func (t *team) help() {
	spinUntil(func() bool {
		t.work()
		return t.over.Load()
	})
}

func (t *team) work() {
	if j := t.job.Load(); j != nil && t.job.CompareAndSwap(j, nil) {
		j.do()
		j.done.Store(true)
	}
}

// spinUntil lets other goroutines run every few microseconds.
func spinUntil(ready func() bool) {
	for spins := 1; !ready(); spins++ {
		if spins%4096 == 0 {
			runtime.Gosched()
		}
	}
}
