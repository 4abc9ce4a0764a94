package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// The files of a set's folder.
const (
	messagesFile  = "messages.jsonl.gz"
	questionsFile = "questions.jsonl"
	// markerFile says that the set was generated.
	markerFile = "SYNTHETIC"
)

// Write saves the set in a folder, which it creates. It replaces only a set that was generated.
func (s *Set) Write(folder string) error {
	if !exists(folder, markerFile) && (exists(folder, messagesFile) || exists(folder, questionsFile)) {
		return fmt.Errorf("%s holds a set that was not generated; name another folder", folder)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	var err error
	if marker := filepath.Join(folder, markerFile); s.Synthetic {
		err = os.WriteFile(marker, []byte("This set was made by `remrag generate`.\n"), 0o644)
	} else if exists(folder, markerFile) {
		err = os.Remove(marker)
	}
	if err != nil {
		return err
	}
	return errors.Join(writeLines(filepath.Join(folder, messagesFile), s.Messages), writeLines(filepath.Join(folder, questionsFile), s.Questions))
}

func exists(folder, name string) bool {
	_, err := os.Stat(filepath.Join(folder, name))
	return !errors.Is(err, fs.ErrNotExist)
}

func writeLines[T any](path string, values []T) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffer := bufio.NewWriter(file)
	defer func() { err = errors.Join(err, buffer.Flush()) }()
	var w io.Writer = buffer
	if filepath.Ext(path) == ".gz" {
		zipped := gzip.NewWriter(buffer)
		defer func() { err = errors.Join(err, zipped.Close()) }()
		w = zipped
	}
	encoder := wire.NewEncoder(w)
	return each.Try(values, func(v T) error { return encoder.Encode(v) })
}

// Read loads a folder as [Set.Write] leaves it, or the JSON file of LoCoMo or
// LongMemEval as their authors publish it.
func Read(path string) (set *Set, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name a set's folder, or a LoCoMo or LongMemEval file", err)
	}
	if info.IsDir() {
		set, err = readFolder(path)
	} else {
		set, err = readPublished(path)
	}
	if err == nil {
		err = set.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if full, err := filepath.Abs(path); err == nil {
		path = full
	}
	set.Name = strings.TrimSuffix(filepath.Base(path), ".json")
	return set, nil
}

func readFolder(folder string) (set *Set, err error) {
	name := messagesFile
	if !exists(folder, name) {
		name = strings.TrimSuffix(name, ".gz")
	}
	if !exists(folder, name) || !exists(folder, questionsFile) {
		return nil, fmt.Errorf("a set's folder holds %s and %s; `remrag generate` writes one", messagesFile, questionsFile)
	}
	set = &Set{Synthetic: exists(folder, markerFile)}
	if set.Messages, err = readLines[memory.Message](filepath.Join(folder, name)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if set.Questions, err = readLines[Question](filepath.Join(folder, questionsFile)); err != nil {
		return nil, fmt.Errorf("%s: %w", questionsFile, err)
	}
	return set, nil
}

func readLines[T any](path string) (values []T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var r io.Reader = file
	if filepath.Ext(path) == ".gz" {
		if r, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 16<<20)
	for n := 1; lines.Scan(); n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var v T
		if err := wire.Decode(lines.Bytes(), &v); err != nil {
			return nil, fmt.Errorf("line %d: %w", n, err)
		}
		values = append(values, v)
	}
	return values, lines.Err()
}

// validate refuses labels that no system could satisfy.
func (s *Set) validate() error {
	if len(s.Messages) == 0 || len(s.Questions) == 0 {
		return fmt.Errorf("it has %d messages and %d questions; a set needs some of each", len(s.Messages), len(s.Questions))
	}
	judge, users := NewJudge(s), s.users()
	for i, q := range s.Questions {
		var fault string
		for _, id := range slices.Concat(q.Evidence, q.Stale) {
			if judge.messages[[2]string{q.User, id}] == nil {
				fault = cmp.Or(fault, fmt.Sprintf("names %q, which is no message of user %q", id, q.User))
			}
		}
		switch {
		case strings.TrimSpace(q.Text) == "" || q.Time.IsZero():
			fault = "needs a text and a time"
		case !slices.Contains(users, q.User):
			fault = fmt.Sprintf("is for user %q, who has no messages", q.User)
		case q.Quiet && len(q.Evidence)+len(q.Steps) > 0:
			fault = "is quiet, and so can have no evidence or steps"
		case !q.Quiet && len(q.Evidence)+len(q.Steps) == 0:
			fault = "needs evidence or steps, unless it is quiet"
		case len(q.Steps) > 0 && len(q.Allowed) == 0:
			fault = "has steps, and so needs allowed"
		}
		if fault != "" {
			return fmt.Errorf("question %d %s", i+1, fault)
		}
	}
	return nil
}

// users returns the set's users in the order in which they first appear.
func (s *Set) users() []string {
	names := each.Map(s.Messages, func(m memory.Message) string { return m.User })
	return distinct(names)
}
