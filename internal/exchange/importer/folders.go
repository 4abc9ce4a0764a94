package importer

import (
	"path"

	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/memory"
)

// A whereabouts is what a history tells of the folder that its agent worked in.
type whereabouts struct {
	dir, remote string
	inGit       bool
}

// projectOf returns what to give as the project of a message that was said at w. That is the
// folder's own name. The message's record carries the folder, by which the store may name it otherwise.
func (f *file) projectOf(w whereabouts) string {
	if w.dir == "" {
		return ""
	}
	folder, known := f.looked[w]
	if !known {
		if f.foreign {
			folder = project.Named(w.dir)
			folder.Gone = true
		} else {
			folder = project.Past(w.dir)
		}
		if folder.Gone {
			folder.Remote = project.Remote(w.remote)
			folder.Git = folder.Git || w.inGit || w.remote != ""
		}
		f.looked[w] = folder
	}
	if folder.Path == "" {
		return ""
	}
	if f.folders == nil {
		f.folders = map[string]memory.Folder{}
	}
	name := path.Base(folder.Path)
	f.folders[name] = folder
	return name
}
