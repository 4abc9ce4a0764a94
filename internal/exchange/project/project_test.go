package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/memory"
)

func TestPast(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	in := func(path string) string { return filepath.ToSlash(filepath.Join(home, path)) }
	for path, text := range map[string]string{
		".git/config":                  "",
		"scratch/notes":                "",
		"shop/.git/config":             "[core]\r\n\tbare\r\n[remote \"up\"]\r\n\turl = /srv/up\r\n[remote \"origin\"]\r\n\turl = git@example.com:Acme/Shop.git\r\n",
		"shop-fix/.git":                "gitdir: " + in("shop/.git/worktrees/shop-fix") + "\n",
		"shop/vendor/lib/.git":         "gitdir: ../../.git/modules/lib\n",
		"shop/.git/modules/lib/config": "[remote \"up\"]\nurl = https://ana:hunter2@example.com:8443/birch/lib/\n",
		"wiki/main/.git":               "gitdir: ../.bare/worktrees/main\n",
	} {
		if err := os.MkdirAll(filepath.Dir(in(path)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(in(path), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	shop := memory.Folder{Path: in("shop"), Remote: "example.com/acme/shop", Git: true, Top: true}
	linked, kiln := shop, memory.Folder{Path: "/nowhere/kiln", Git: true, Gone: true}
	linked.Worktree = in("shop-fix")
	for dir, want := range map[string]memory.Folder{
		in("shop"):                            shop,
		in("shop/since/gone"):                 shop,
		in("shop-fix/web"):                    linked,
		in("shop/vendor/lib"):                 {Path: in("shop/vendor/lib"), Remote: "example.com/birch/lib", Git: true, Top: true},
		in("wiki/main"):                       {Path: in("wiki"), Worktree: in("wiki/main"), Git: true, Top: true},
		in("scratch"):                         {Path: in("scratch")},
		"/nowhere/kiln/.worktrees/2/web":      kiln,
		"/nowhere/kiln.worktrees/fix":         kiln,
		"/nowhere/kiln/.claude/worktrees/fix": kiln,
		"/Users/no1/.codex/worktrees/a1/kiln": {Path: "/Users/no1/.codex/worktrees/a1/kiln", Gone: true},
		`Q:\Users\ana\billing\`:               {Path: "Q:/Users/ana/billing", Gone: true},
	} {
		if got := project.Past(dir); got != want {
			t.Errorf("Past(%q) = %+v, want %+v", dir, got, want)
		}
	}
	for _, dir := range []string{home, "/", `Q:\`, "/Users/no1", `Q:\Users\ana`} {
		if got := project.Past(dir); got.Path != "" {
			t.Errorf("%q is the project %+v", dir, got)
		}
	}
}

func TestEverySpellingOfARemoteIsTheSame(t *testing.T) {
	for _, address := range []string{"git@example.com:acme/shop.git", "ssh://git@example.com:22/acme/shop", "https://x:token@Example.com/Acme/shop.git/", "example.com:/acme/shop"} {
		if got := project.Remote(address); got != "example.com/acme/shop" {
			t.Errorf("Remote(%q) = %q", address, got)
		}
	}
}
