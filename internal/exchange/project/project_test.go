package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rem-rag/remrag/internal/exchange/project"
)

func TestOf(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	in := func(path string) string { return filepath.Join(home, filepath.FromSlash(path)) }
	for _, dir := range []string{".git", "shop/.git", "shop/web/src", "shop/vendor/lib", "shop-fix/web", "scratch"} {
		if err := os.MkdirAll(in(dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for path, link := range map[string]string{
		"shop-fix/.git":        "gitdir: " + in("shop/.git/worktrees/shop-fix") + "\n",
		"shop/vendor/lib/.git": "gitdir: ../../.git/modules/lib\n",
	} {
		if err := os.WriteFile(in(path), []byte(link), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range map[string]string{
		in("shop"):              "shop",
		in("shop/web/src"):      "shop",
		in("shop/since/gone"):   "shop",
		in("shop-fix/web"):      "shop",
		in("shop/vendor/lib"):   "lib",
		in("scratch"):           "scratch",
		home:                    "",
		"/":                     "",
		"":                      "",
		`Q:\`:                   "",
		`Q:\Users\ana\billing\`: "billing",
	} {
		if got := project.Of(dir); got != want {
			t.Errorf("Of(%q) = %q, want %q", dir, got, want)
		}
	}
}
