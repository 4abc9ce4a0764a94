package importer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/spool"
	"github.com/rem-rag/remrag/internal/valid"
)

// A Source is a file, a folder or a stream, ready to be read more than once.
type Source struct {
	name   string
	files  []sourceFile
	folder bool
	// passed counts the files of a folder that are not read.
	passed int
	close  func() error
}

// A sourceFile has the size that it had at first, so that every reading sees
// the same of a file that is still growing.
type sourceFile struct {
	name     string
	size     int64
	modified time.Time
	content  io.ReaderAt // nil if the file is opened by name
}

// Open returns the file or folder at name.
func Open(name string) (*Source, error) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, valid.Errorf("file", "there is no %q; check the path", name)
	case err != nil:
		return nil, err
	case info.IsDir():
		return openFolder(name)
	case info.Mode().IsRegular():
		return &Source{name: name, files: []sourceFile{{name: name, size: info.Size(), modified: info.ModTime()}}}, nil
	}
	pipe, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	return FromStream(pipe)
}

func openFolder(root string) (*Source, error) {
	s, choosy := &Source{name: root, folder: true}, inAgentHome(root)
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("read %s: %w", root, err)
		case name != "." && isClutter(name) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || isClutter(name):
			return nil
		case !entry.Type().IsRegular():
			s.passed++ // a link may lead out of the folder
			return nil
		}
		if whole, _ := filepath.Abs(filepath.Join(root, name)); choosy && !agentsKeep().MatchString(filepath.ToSlash(whole)) {
			s.passed++
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			s.files = append(s.files, sourceFile{name: filepath.Join(root, name), size: info.Size(), modified: info.ModTime()})
		}
		return err
	})
	var passed int
	s.files, passed = withoutAttachments(s.files, func(f sourceFile) string { return filepath.ToSlash(f.name) })
	s.passed += passed
	return s, err
}

// isClutter reports whether a path within a folder or archive is hidden, or holds what tools left there.
func isClutter(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		hidden := strings.HasPrefix(part, ".") && part != "." && part != ".." && part != aiderName
		return hidden || part == "__MACOSX" || part == "node_modules" || part == "tool-results"
	})
}

// withoutAttachments drops what lies beside or below the conversations of a
// chat export: uploads and account data, which the user never said.
func withoutAttachments[T any](files []T, name func(T) string) (kept []T, dropped int) {
	isConversations := func(f T) bool {
		base := strings.ToLower(path.Base(name(f)))
		return strings.HasPrefix(base, "conversations") && (strings.HasSuffix(base, ".json") || strings.HasSuffix(base, ".zip"))
	}
	var exports, companions []string
	for _, f := range files {
		dir, base := path.Split(name(f))
		// OpenAI's privacy portal keeps them one folder down, among the rest of the account.
		if top, found := strings.CutSuffix(dir, "User Online Activity/"); found && isConversations(f) {
			exports, companions = append(exports, top), append(companions, top)
		} else if isConversations(f) {
			exports = append(exports, dir)
		} else if slices.Contains([]string{"chat.html", "user.json", "users.json", "projects.json", "message_feedback.json"}, base) {
			companions = append(companions, dir)
		}
	}
	exports = slices.DeleteFunc(exports, func(dir string) bool { return !slices.Contains(companions, dir) })
	kept = each.Where(files, func(f T) bool {
		return isConversations(f) || !slices.ContainsFunc(exports, func(dir string) bool { return strings.HasPrefix(name(f), dir) })
	})
	return kept, len(files) - len(kept)
}

// streamInMemory is how much of a stream is held without a temporary file.
const streamInMemory = 32 << 20

// FromStream reads all of r, and returns it as a source.
func FromStream(r io.Reader) (*Source, error) {
	return FromWriter(func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// FromWriter returns as a source all that write writes.
func FromWriter(write func(io.Writer) error) (*Source, error) {
	spooled := &spool.Buffer{InMemory: streamInMemory}
	if err := write(spooled); err != nil {
		return nil, errors.Join(err, spooled.Close())
	}
	return &Source{files: []sourceFile{{size: spooled.Reader().Size(), content: spooled}}, close: spooled.Close}, nil
}

// Close releases what the source holds.
func (s *Source) Close() error {
	if s.close == nil {
		return nil
	}
	return s.close()
}

const skipFile = "file that holds no memories"

func (r *reading) readSource(progress func(done, total int64)) error {
	var before int64
	total := each.Sum(r.source.files, func(f sourceFile) int64 { return f.size })
	r.skip(skipFile, r.source.passed)
	for _, f := range r.source.files {
		err := r.readFile(f, func(read int64) { progress(before+min(read, f.size), total) })
		if r.source.folder {
			err = r.tolerate(err)
		}
		if err != nil {
			return err
		}
		before += f.size
	}
	switch {
	case len(r.formats) > 0 && !r.gave && r.formats[0] != formatMessages && r.formats[0] != formatMarkdown:
		r.warn("no message was found, since all was skipped; check that it is the right file")
		return nil
	case len(r.formats) > 0:
		return nil
	case r.stray != nil:
		return r.stray
	}
	return Place{File: r.source.name}.Blame(valid.Errorf("format", "it holds no memories; check that it is the right file"))
}

// tolerate skips a file of unknown format that stands among others.
func (r *reading) tolerate(err error) error {
	if _, isUnknown := errors.AsType[unknownError](err); !isUnknown {
		return err
	}
	r.skip(skipFile, 1)
	if !errors.Is(err, errBinary) {
		r.warn("skipped %v", err)
	}
	if r.stray == nil || errors.Is(r.stray, errBinary) {
		r.stray = err
	}
	return nil
}

func (r *reading) readFile(f sourceFile, progress func(read int64)) error {
	if r.onDisk = (diskFile{}); f.content == nil {
		whole, err := filepath.Abs(f.name)
		if err != nil {
			return err
		}
		r.onDisk = diskFile{whole, f.modified}
		file, err := os.Open(f.name)
		if err != nil {
			return err
		}
		defer file.Close()
		f.content = file
	}
	var read int64
	counted := readerAtFunc(func(p []byte, offset int64) (int, error) {
		if err := r.ctx.Err(); err != nil {
			return 0, err
		}
		n, err := f.content.ReadAt(p, offset)
		read += int64(n)
		progress(read)
		return n, err
	})
	return Place{File: f.name}.Blame(r.readPacked(f.name, io.NewSectionReader(counted, 0, f.size)))
}

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
