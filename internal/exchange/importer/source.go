package importer

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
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
	name    string
	size    int64
	content io.ReaderAt // nil if the file is opened by name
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
		return &Source{name: name, files: []sourceFile{{name: name, size: info.Size()}}}, nil
	}
	pipe, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	return FromStream(pipe)
}

func openFolder(root string) (*Source, error) {
	s := &Source{name: root, folder: true}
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
		info, err := entry.Info()
		if err == nil {
			s.files = append(s.files, sourceFile{name: filepath.Join(root, name), size: info.Size()})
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
		hidden := strings.HasPrefix(part, ".") && part != "." && part != ".."
		return hidden || part == "__MACOSX" || part == "node_modules" || part == "tool-results"
	})
}

// withoutAttachments drops what lies beside or below the conversations of a
// chat export: uploads and account data, which the user never said.
func withoutAttachments[T any](files []T, name func(T) string) (kept []T, dropped int) {
	isConversations := func(f T) bool {
		base := strings.ToLower(path.Base(name(f)))
		return strings.HasPrefix(base, "conversations") && strings.HasSuffix(base, ".json")
	}
	var exports, companions []string
	for _, f := range files {
		dir, base := path.Split(name(f))
		if isConversations(f) {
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
	head, err := io.ReadAll(io.LimitReader(r, streamInMemory+1))
	if err != nil {
		return nil, err
	}
	if len(head) <= streamInMemory {
		return &Source{files: []sourceFile{{size: int64(len(head)), content: bytes.NewReader(head)}}}, nil
	}
	spooled, size, err := newSpool(io.MultiReader(bytes.NewReader(head), r))
	if err != nil {
		return nil, fmt.Errorf("keep the input in a temporary file: %w", err)
	}
	return &Source{files: []sourceFile{{size: size, content: spooled}}, close: spooled.close}, nil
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
	if f.content == nil {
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

// A spool holds a stream in a temporary file. The stream has not been through
// redaction yet, so the file is encrypted under a key that only this process has.
type spool struct {
	file     *os.File
	block    cipher.Block
	unlinked bool
}

func newSpool(r io.Reader) (_ *spool, size int64, err error) {
	var key [32]byte
	_, _ = rand.Read(key[:]) // never fails
	s := &spool{}
	if s.block, err = aes.NewCipher(key[:]); err != nil {
		return nil, 0, err
	}
	if s.file, err = os.CreateTemp("", "remrag-import-"); err != nil {
		return nil, 0, err
	}
	s.unlinked = os.Remove(s.file.Name()) == nil // Windows refuses while it is open
	if size, err = io.Copy(cipher.StreamWriter{S: s.keystream(0), W: s.file}, r); err != nil {
		return nil, 0, errors.Join(err, s.close())
	}
	return s, size, nil
}

func (s *spool) keystream(offset int64) cipher.Stream {
	var counter, discard [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(s.block, counter[:])
	stream.XORKeyStream(discard[:], discard[:offset%aes.BlockSize])
	return stream
}

func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	s.keystream(offset).XORKeyStream(p[:n], p[:n])
	return n, err
}

func (s *spool) close() error {
	if err := s.file.Close(); err != nil || s.unlinked {
		return err
	}
	return os.Remove(s.file.Name())
}
