// Package project names the project that a working folder belongs to. Hooks,
// imported transcripts and the MCP server all use it, so that they agree.
package project

import (
	"os"
	"path/filepath"
	"strings"
)

// Of returns the name of the Git repository that holds dir, or else dir's own
// name. A linked worktree belongs to its repository. The home folder and the
// root are no project, and give "". dir need not exist, and may come from
// another operating system.
func Of(dir string) string {
	home, _ := os.UserHomeDir() // without one, no folder is the home
	if filepath.IsAbs(dir) {
		dir = filepath.Clean(dir)
		if dir == filepath.Clean(home) {
			return ""
		}
		// A repository of dotfiles in the home folder does not claim all below it.
		for at := dir; at != filepath.Clean(home) && at != filepath.Dir(at); at = filepath.Dir(at) {
			if name := repositoryAt(at); name != "" {
				return name
			}
		}
	}
	return lastName(dir)
}

// Current is [Of] for the process's working folder.
func Current() string {
	dir, _ := os.Getwd() // a folder that is gone is no project
	return Of(dir)
}

func repositoryAt(dir string) string {
	marker := filepath.Join(dir, ".git")
	info, err := os.Stat(marker)
	if err != nil {
		return ""
	}
	if info.Mode().IsRegular() {
		// A linked worktree's file says "gitdir: REPOSITORY/.git/worktrees/NAME".
		link, _ := os.ReadFile(marker) // if unreadable, the folder names itself
		target := strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		if worktrees := filepath.Dir(target); filepath.Base(worktrees) == "worktrees" {
			return lastName(strings.TrimSuffix(filepath.Dir(worktrees), ".git"))
		}
	}
	return lastName(dir)
}

func lastName(dir string) string {
	dir = strings.TrimRight(dir, `/\`)
	name := dir[strings.LastIndexAny(dir, `/\`)+1:]
	if name == "." || strings.HasSuffix(name, ":") {
		return ""
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}
