package project

import (
	"os"
	"path/filepath"
	"strings"
)

// Branch returns the Git branch that is checked out in dir, or "" if there is none.
func Branch(dir string) string {
	for at := dir; filepath.IsAbs(at) && at != filepath.Dir(at); at = filepath.Dir(at) {
		git := filepath.Join(at, ".git")
		if link, err := os.ReadFile(git); err == nil { // a linked worktree
			if git = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")); !filepath.IsAbs(git) {
				git = filepath.Join(at, git)
			}
		}
		if head, err := os.ReadFile(filepath.Join(git, "HEAD")); err == nil {
			_, branch, _ := strings.Cut(strings.TrimSpace(string(head)), "ref: refs/heads/")
			return branch
		}
	}
	return ""
}
