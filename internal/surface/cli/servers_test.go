package cli

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rem-rag/remrag/internal/surface/setup"

	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
)

func TestTheExampleListsEveryVariable(t *testing.T) {
	read := map[string]bool{"REMRAG_SERVER_PASSWORD": true, setup.KeyVariable: true} // the first by compose.yaml
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			for _, variable := range flag.Annotations[environmentKey] {
				read[variable] = true
			}
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(new(app).root())
	files, _ := filepath.Glob("*.go")
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		for _, variable := range captures(t, file, `"(REMRAG_[A-Z0-9_]+|[A-Z]+_API_KEY)"`) {
			read[variable] = true
		}
	}
	listed := slices.DeleteFunc(captures(t, "../../../.env.example", `(?m)^#?([A-Z0-9_]+)=`), func(name string) bool { return strings.HasPrefix(name, "HF_") })
	slices.Sort(listed)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(read)), listed); diff != "" {
		t.Errorf("(-read +listed in .env.example):\n%s", diff)
	}
}

func captures(t *testing.T, file, pattern string) (found []string) {
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
		found = append(found, match[1])
	}
	return found
}

// TestServerScripts gives each script the test servers' URLs, to use as it likes.
func TestServerScripts(t *testing.T) {
	urls := enginetest.Servers(t, servertest.All...)
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "servers"),
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "POSTGRES="+urls.Postgres, "REDIS="+urls.Redis, "QDRANT="+urls.Qdrant, "NEO4J="+urls.Neo4j,
				"REMRAG_NAMESPACE="+urls.Namespace, "REMRAG_SERVER_TIMEOUT=1m", "REMRAG_DATA="+filepath.Join(env.WorkDir, "store"), "REMRAG_EMBEDDER=none")
			return nil
		},
	})
}
