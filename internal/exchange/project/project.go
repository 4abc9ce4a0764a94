// Package project finds out what a working folder tells of its project. Hooks,
// imported histories and the MCP server all use it, so that they agree. The store
// then gives the project its name.
package project

import (
	"bytes"
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-git/gcfg/v2"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// At describes the folder that an agent works in now, which by default is the process's own.
func At(dir string) memory.Folder {
	if dir == "" || dir == "." {
		dir, _ = os.Getwd() // a folder that is gone is no project
	}
	if !filepath.IsAbs(dir) {
		return Named(dir)
	}
	// A repository of dotfiles in the home folder does not claim all below it.
	for at := filepath.Clean(dir); at != filepath.Dir(at) && !isHome(slashed(at)); at = filepath.Dir(at) {
		if folder, found := repositoryAt(at); found {
			return folder
		}
	}
	return Named(dir)
}

// Past is [At] for a folder that a history names, which may be gone.
func Past(dir string) memory.Folder {
	folder := At(dir)
	_, err := os.Stat(dir)
	folder.Gone = err != nil && !folder.Top
	return folder
}

var (
	// worktreePath matches the places where people and agents keep a repository's worktrees, beside it or inside it.
	worktreePath = regexp.MustCompile(`^(.*?[^/])(?:/?\.worktrees|/\.\w+/worktrees)/[^/]`)
	homePath     = regexp.MustCompile(`^(?:(?:[A-Za-z]:)?(?:/(?:home|Users)/[^/]+)?|/root|\.)$`)
)

// Named describes a folder by its path alone, which may come from another operating system.
// A home folder and the root are no project.
func Named(dir string) memory.Folder {
	dir = slashed(dir)
	if isHome(dir) {
		return memory.Folder{}
	}
	if found := worktreePath.FindStringSubmatch(dir); found != nil && !isHome(found[1]) {
		return memory.Folder{Path: found[1], Git: true}
	}
	return memory.Folder{Path: dir}
}

func slashed(dir string) string {
	return strings.TrimSuffix(path.Clean(strings.ToValidUTF8(strings.ReplaceAll(dir, `\`, "/"), "\uFFFD")), "/")
}

func isHome(dir string) bool {
	home, _ := os.UserHomeDir() // without one, only the usual places are homes
	return homePath.MatchString(dir) || dir == slashed(home)
}

func repositoryAt(dir string) (memory.Folder, bool) {
	folder, gitDir := memory.Folder{Path: slashed(dir), Git: true, Top: true}, filepath.Join(dir, ".git")
	info, err := os.Stat(gitDir)
	if err != nil {
		return folder, false
	}
	if info.Mode().IsRegular() {
		// A linked worktree's file says "gitdir: REPOSITORY/.git/worktrees/NAME".
		link, _ := os.ReadFile(gitDir) // if unreadable, the folder stands for itself
		if gitDir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")); !filepath.IsAbs(gitDir) {
			gitDir = filepath.Join(dir, gitDir)
		}
		if worktrees := filepath.Dir(gitDir); filepath.Base(worktrees) == "worktrees" {
			gitDir = filepath.Dir(worktrees)
			folder.Worktree, folder.Path = folder.Path, slashed(strings.TrimSuffix(strings.TrimSuffix(gitDir, ".git"), ".bare"))
		}
	}
	folder.Remote = Remote(originOf(gitDir))
	return folder, true
}

// originOf returns the address of the remote named origin, or else of the first.
func originOf(gitDir string) string {
	var origin, first string
	config, _ := os.ReadFile(filepath.Join(gitDir, "config")) // without it, the repository goes by its folder
	_ = gcfg.ReadWithCallback(bytes.NewReader(config), func(section, name, key, value string, _ bool) error {
		if strings.EqualFold(section, "remote") && strings.EqualFold(key, "url") {
			if first = cmp.Or(first, value); name == "origin" {
				origin = cmp.Or(origin, value)
			}
		}
		return nil
	})
	return cmp.Or(origin, first)
}

// Remote returns the same for every way of writing a repository's address, and holds no credential.
func Remote(address string) string {
	if host, rest, isSCP := strings.Cut(address, ":"); isSCP && len(host) > 1 && !strings.HasPrefix(rest, "//") {
		address = "ssh://" + host + "/" + rest
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" && !path.IsAbs(parsed.Path) {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(slashed(parsed.Hostname()+parsed.Path), ".git"))
}

// Session names the working memory that a project has where no session is named.
func Session(project string) string { return ids.Derive("mcp", project) }
