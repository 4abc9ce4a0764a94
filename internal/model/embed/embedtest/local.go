package embedtest

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/modelhub"
)

var (
	sharedLocal, sharedMultilingual = shared(embed.LocalConfig{}), shared(embed.LocalConfig{Multilingual: true})

	sharedReranker = sync.OnceValues(func() (*embed.Reranker, error) {
		r := embed.NewReranker(embed.LocalConfig{})
		return r, r.Load(context.Background())
	})
)

func shared(cfg embed.LocalConfig) func() (*embed.Local, error) {
	return sync.OnceValues(func() (*embed.Local, error) {
		l := embed.NewLocal(cfg)
		return l, l.Load(context.Background())
	})
}

// Local returns the real embedder, loaded once for all tests. Offline it skips
// the test, unless CI is set.
func Local(t testing.TB) *embed.Local {
	t.Helper()
	l, err := sharedLocal()
	require(t, err)
	return l
}

// Multilingual is [Local] for the multilingual embedder, which short runs leave out.
func Multilingual(t testing.TB) *embed.Local {
	t.Helper()
	if testing.Short() {
		t.Skip("this test needs the multilingual model")
	}
	l, err := sharedMultilingual()
	require(t, err)
	return l
}

// Reranker is [Local] for the cross-encoder.
func Reranker(t testing.TB) *embed.Reranker {
	t.Helper()
	r, err := sharedReranker()
	require(t, err)
	return r
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, modelhub.ErrUnavailable) && os.Getenv("CI") == "" {
		t.Skipf("this test needs a model: %v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
