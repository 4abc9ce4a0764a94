package embed_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/model/modelhub"
)

// sentence returns n words, each of which is one token.
func sentence(r *rand.Rand, n int) string {
	vocabulary := strings.Fields("we moved to the coast last spring and my sister started a new job at the hospital near our old school")
	words := make([]string, n)
	for i := range words {
		words[i] = vocabulary[r.IntN(len(vocabulary))]
	}
	return strings.Join(words, " ")
}

func variedTexts() []string {
	r := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, 24)
	for i := range texts {
		texts[i] = sentence(r, r.IntN(40))
	}
	return texts
}

func TestVectorDoesNotDependOnItsBatch(t *testing.T) {
	local, texts := embedtest.Local(t), variedTexts()
	together, err := local.EmbedDocuments(t.Context(), texts)
	must(t, err)
	var wg sync.WaitGroup
	for i, text := range texts {
		wg.Go(func() {
			if alone, err := local.EmbedQuery(t.Context(), text); err != nil || !slices.Equal(alone, together[i]) {
				t.Errorf("text %d has another vector on its own (error %v)", i, err)
			}
		})
	}
	wg.Wait()
}

func TestLogitDoesNotDependOnItsBatch(t *testing.T) {
	reranker, texts := embedtest.Reranker(t), variedTexts()
	together, err := reranker.Score(t.Context(), "Who moved?", texts)
	must(t, err)
	for i := range texts {
		alone, err := reranker.Score(t.Context(), "Who moved?", texts[i:i+1])
		must(t, err)
		if alone[0] != together[i] {
			t.Errorf("passage %d scores %v alone and %v in a batch", i, alone[0], together[i])
		}
	}
}

func TestNoTexts(t *testing.T) {
	if vectors, err := embedtest.Local(t).EmbedDocuments(t.Context(), nil); err != nil || len(vectors) != 0 {
		t.Errorf("got %v, %v", vectors, err)
	}
}

func TestQueryDoesNotWaitForDocuments(t *testing.T) {
	local := embedtest.Local(t)
	defer embed.OccupyCores()()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	waiting := make(chan error)
	go func() {
		_, err := local.EmbedDocuments(ctx, variedTexts())
		waiting <- err
	}()
	if _, err := local.EmbedQuery(ctx, "Who moved?"); err != nil {
		t.Error(err)
	}
	cancel()
	if err := <-waiting; !errors.Is(err, context.Canceled) {
		t.Errorf("the waiting documents ended with %v, want the cancellation", err)
	}
}

func TestOfflineSaysSo(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	local := embed.NewLocal(embed.LocalConfig{CacheDir: t.TempDir()})
	if _, err := local.EmbedQuery(t.Context(), "tea"); !errors.Is(err, modelhub.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestUnknownPrecision(t *testing.T) {
	if err := embed.NewLocal(embed.LocalConfig{Precision: "fp16"}).Load(t.Context()); err == nil || !strings.Contains(err.Error(), `"fp16"`) {
		t.Errorf("got %v", err)
	}
}

func TestDamagedFiles(t *testing.T) {
	want, err := embedtest.Local(t).EmbedQuery(t.Context(), "tea")
	must(t, err)
	source, err := embedtest.Local(t).Folder(t.Context())
	must(t, err)
	cfg := embed.LocalConfig{Dir: t.TempDir(), CacheDir: t.TempDir()}
	weights := filepath.Join(cfg.Dir, "model.safetensors")
	restore := func(name string) {
		data, err := os.ReadFile(filepath.Join(source, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(cfg.Dir, name), data, 0o600))
	}
	wantWorking := func(local *embed.Local) {
		t.Helper()
		if got, err := local.EmbedQuery(t.Context(), "tea"); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got another vector (error %v)", err)
		}
	}

	// Truncated weights are refused, and the same embedder works once they are whole.
	restore("vocab.txt")
	must(t, os.WriteFile(weights, make([]byte, 1000), 0o600))
	local := embed.NewLocal(cfg)
	if err := local.Load(t.Context()); !errors.Is(err, modelhub.ErrDamaged) || !strings.Contains(err.Error(), weights) {
		t.Fatalf("got %v, want an error that names the damaged file", err)
	}
	restore("model.safetensors")
	wantWorking(local)

	// Damaged int8 weights are made again.
	cached, err := filepath.Glob(filepath.Join(cfg.CacheDir, "*", "int8-*"))
	if err != nil || len(cached) != 1 {
		t.Fatalf("found %v, %v, want one file of int8 weights", cached, err)
	}
	intact, err := os.ReadFile(cached[0])
	must(t, err)
	must(t, os.WriteFile(cached[0], slices.Concat(make([]byte, 4096), intact[4096:]), 0o600))
	wantWorking(embed.NewLocal(cfg))
	if repaired, err := os.ReadFile(cached[0]); err != nil || !slices.Equal(repaired, intact) {
		t.Errorf("the int8 weights were not written again (error %v)", err)
	}

	// Truncation under a running process is an error, not a crash.
	must(t, os.Truncate(weights, 1000))
	if _, err := local.EmbedQuery(t.Context(), "coffee"); err == nil || !strings.Contains(err.Error(), "model file") {
		t.Errorf("got %v", err)
	}
}
