package reliability

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/surface/cli"
)

// childVariable makes the test binary act as remrag.
const childVariable = "RUN_AS_REMRAG"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

// must returns a function that unwraps a result, and fails the test on its error.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func wantHealthy(t *testing.T, e *engine.Engine) {
	t.Helper()
	if checkup := must(e.Check(t.Context()))(t); !checkup.OK {
		t.Fatalf("check found %q", checkup.Problems)
	}
}

// fakeProvider serves word-hash vectors as an OpenAI-compatible endpoint, so
// that other processes can embed without a model.
func fakeProvider(t *testing.T) engine.Embedding {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			return // the caller was killed
		}
		vectors, _ := embedtest.Hashed("").EmbedDocuments(r.Context(), request.Input)
		data := make([]map[string]any, len(vectors))
		for i, v := range vectors {
			data[i] = map[string]any{"index": i, "embedding": v}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
	}))
	t.Cleanup(server.Close)
	return engine.Embedding{Provider: "openai", URL: server.URL, Model: "hashed"}
}
