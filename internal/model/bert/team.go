package bert

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/rem-rag/remrag/internal/model/bert/wordpiece"
)

// Query is [Model.Embed] for one short text that someone waits for, and also returns the
// state of its first token. With twoCores it gives the same, and keeps a second core busy until it returns.
func (m *Model) Query(s wordpiece.Sequence, twoCores bool) (vector, first []float32, err error) {
	var t *team
	if twoCores {
		t = new(team)
		defer t.over.Store(true)
		go t.help()
	}
	w, err := m.run([]wordpiece.Sequence{s}, t)
	if err != nil {
		return nil, nil, err
	}
	defer m.workspaces.Put(w)
	return unitMean(w.states[:w.rows*Width]), slices.Clone(row(w.states, 0)), nil
}

// A team is a goroutine and its helper. A job takes less time than waking a
// thread does, so they wait for each other by spinning.
type team struct {
	job  atomic.Pointer[job]
	over atomic.Bool
}

const jobParts = 6

type job struct {
	run         func(part int)
	taken, done atomic.Int32
}

// share runs every part of a job. If the helper gets no core, the caller does them all.
func (t *team) share(run func(part int)) {
	j := &job{run: run}
	t.job.Store(j)
	j.work()
	spinUntil(func() bool { return j.done.Load() == jobParts })
}

func (t *team) help() {
	spinUntil(func() bool {
		if j := t.job.Load(); j != nil && j.taken.Load() < jobParts {
			j.work()
		}
		return t.over.Load()
	})
}

func (j *job) work() {
	for part := j.taken.Add(1); part <= jobParts; part = j.taken.Add(1) {
		j.run(int(part) - 1)
		j.done.Add(1)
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
