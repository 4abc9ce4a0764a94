package importer

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/memory"
)

// A diskFile is where a file lies on this machine. It is zero for a stream, and within an archive.
type diskFile struct {
	path     string
	modified time.Time
}

// fullName returns all that is known of the file's path, with forward slashes.
func (f *file) fullName() string { return filepath.ToSlash(cmp.Or(f.onDisk.path, f.File)) }

var (
	// agentHome matches a folder where an agent keeps its histories among much else, and agentsKeep what is worth reading there.
	agentHome  = pattern(`/\.(?:claude|codex|gemini|cursor)(?:/(?:projects|tmp)(?:/[^/]+)?)?$`)
	agentsKeep = pattern(`/\.claude/projects/.*\.(?:jsonl|md)$|/\.codex/(?:(?:archived_)?sessions/|memories/.*\.md$)|` +
		`/\.gemini/tmp/[^/]+/(?:chats/|logs\.json$|memory/.*\.md$)|/\.cursor/projects/[^/]+/agent-transcripts/|/\.\w+/(?:[A-Z]+\.md$|rules/)`)
	// agentNote matches the Markdown that a model wrote for itself, with the name that Claude Code makes of its project's folder.
	agentNote = pattern(`(?:^|/)((?:-|[A-Za-z]--)[^/]*)/(?:[^/]+/)?(?:session-)?memory/|/\.claude/(?:projects/([^/]+)|plans|agent-memory[^/]*)/|` +
		`(?:^|/)projects/([^/]+)/memory/|/\.codex/memories/|/\.gemini/tmp/`)
	instructions = pattern(`(?:^|/)(?:AGENTS?|CLAUDE|GEMINI)(?:\.\w+)?\.md$|/\.(?:claude|cursor)/rules/|/\.cursorrules$|/\.github/copilot-instructions\.md$`)
)

// inAgentHome reports whether the folder at root is one of those, where any other file is some tool's own.
func inAgentHome(root string) bool {
	whole, _ := filepath.Abs(root) // without a working folder it is none
	return agentHome().MatchString(filepath.ToSlash(whole))
}

// repository returns the file's folder if that lies in a Git repository, unless the import names a project.
func (f *file) repository() string {
	if dir := filepath.Dir(f.onDisk.path); f.onDisk.path != "" && f.project == "" && project.At(dir).Top {
		return dir
	}
	return ""
}

// asAgentNote makes m a note of an agent's, in its project, if the file is one.
func (f *file) asAgentNote(m *memory.Message) bool {
	match := agentNote().FindStringSubmatch(f.fullName())
	if match != nil {
		m.Origin = memory.OriginNote
		m.Project = cmp.Or(m.Project, f.projectOf(whereabouts{dir: cmp.Or(f.folderOf(strings.Join(match[1:], "")), f.geminiRoot(), f.repository())}))
	}
	return match != nil
}

var (
	notInSlug = pattern(`[^A-Za-z0-9]+`)
	homeSlug  = pattern(`^(?:[A-Za-z]-)?(?:(?:home|Users)-[^-]+|root)(?:-|$)`)
)

func slugOf(dir string) string { return strings.Trim(notInSlug().ReplaceAllString(dir, "-"), "-") }

// folderOf returns the folder that an agent named with dashes for all but letters and digits.
// That is one that a history in this import names, or one on this machine, or else a guess.
func (f *file) folderOf(slug string) string {
	if slug = slugOf(slug); slug == "" {
		return ""
	}
	var named []string
	for w := range f.looked {
		for dir := w.dir; dir != "" && !f.guessed[w.dir]; dir = dir[:max(0, strings.LastIndexAny(dir, `/\`))] {
			if strings.EqualFold(slugOf(dir), slug) {
				named = append(named, dir)
			}
		}
	}
	if len(named) > 0 {
		return slices.Min(named)
	}
	dir, rest := "/", slug
	if len(slug) > 1 && slug[1] == '-' {
		dir, rest = slug[:1]+":/", slug[2:]
	}
	if !f.foreign {
		dir, rest = descend(dir, rest)
	}
	switch home := homeSlug().FindString(slug); {
	case rest == "":
		return dir
	case f.project != "" || home == slug:
		return ""
	case len(rest) > len(slug)-len(home):
		dir, rest = "/"+strings.ReplaceAll(home, "-", "/"), slug[len(home):]
	}
	f.warn("no folder is named like %.200q, so its project is taken to be %.200q; if that is wrong, merge it into the right one", slug, rest)
	f.guessed[path.Join(dir, rest)] = true
	return path.Join(dir, rest)
}

// descend goes as far below dir as a slug leads, and returns what is left of that.
func descend(dir, slug string) (deepest, rest string) {
	deepest, rest = dir, slug
	entries, _ := os.ReadDir(dir) // what cannot be read ends the way
	for _, entry := range entries {
		if after, found := strings.CutPrefix(slug+"-", slugOf(entry.Name())+"-"); found && !entry.Type().IsRegular() {
			if below, left := descend(path.Join(dir, entry.Name()), strings.TrimSuffix(after, "-")); len(left) < len(rest) {
				deepest, rest = below, left
			}
		}
	}
	return deepest, rest
}
