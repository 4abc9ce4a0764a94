package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rem-rag/remrag/internal/surface/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"remrag": func() { os.Exit(cli.Main()) }})
}

// TestScripts runs each script against a store of its own, with recall by keyword.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("REMRAG_DATA", filepath.Join(env.WorkDir, "store"))
			env.Setenv("REMRAG_EMBEDDER", "none")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}
