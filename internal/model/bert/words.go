package bert

import (
	"sync/atomic"

	"github.com/rem-rag/remrag/internal/model/bert/safetensors"
)

// A wordTable gives each token's embedding. The embeddings stay in the file: they are
// half of the model, and texts need few of them. The file closes when the table is collected.
type wordTable struct {
	words    safetensors.Tensor
	segments []float32
	// recent spares most tokens a system call. Each has one place, and takes it from any other.
	recent [2048]atomic.Pointer[word]
}

// A token is an id, in the first or the second text of a sequence.
type token struct {
	id     int32
	second bool
}

type word struct {
	token
	values []float32
}

// lookUp returns the sum of the embeddings of a token's id and its segment. It must not be changed.
func (t *wordTable) lookUp(wanted token) ([]float32, error) {
	segment := 0
	if wanted.second {
		segment = 1
	}
	place := &t.recent[uint(int(wanted.id)+segment*len(t.recent)/2)%uint(len(t.recent))]
	if w := place.Load(); w != nil && w.token == wanted {
		return w.values, nil
	}
	values := make([]float32, Width)
	if err := t.words.Read(values, int(wanted.id)*Width); err != nil {
		return nil, err
	}
	for i, x := range t.segments[segment*Width:][:Width] {
		values[i] += x
	}
	place.Store(&word{wanted, values})
	return values, nil
}
