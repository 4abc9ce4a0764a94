package mind

import "sync"

// maxMemos bounds the users whom a [Memo] remembers.
const maxMemos = 100_000

// A Memo remembers a costly figure of each user until the version of its source
// changes. The zero version has the zero figure. The zero Memo is empty.
type Memo[V comparable, T any] struct {
	mu     sync.Mutex
	byUser map[int64]memo[V, T]
}

type memo[V comparable, T any] struct {
	version V
	figure  T
}

// Drop forgets a user's figure.
func (m *Memo[V, T]) Drop(user int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byUser, user)
}

// Get returns a user's figure at a version, and calls work if it does not know it.
func (m *Memo[V, T]) Get(user int64, version V, work func() (T, error)) (figure T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.byUser[user]; known.version == version {
		return known.figure, nil
	}
	if figure, err = work(); err != nil {
		return figure, err
	}
	if m.byUser == nil || len(m.byUser) > maxMemos {
		m.byUser = map[int64]memo[V, T]{}
	}
	m.byUser[user] = memo[V, T]{version, figure}
	return figure, nil
}
