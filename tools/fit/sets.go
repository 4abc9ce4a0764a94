package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rem-rag/remrag/memory"
)

// folds is the number of groups that users are dealt into. Each is held out in turn.
const folds = 5

// A set is messages, and questions labelled with the messages that answer them.
type set struct {
	name      string
	messages  []memory.Message
	questions []*question
	textOf    map[[2]string]string // by user and message id
}

// userName keeps apart users of different sets who have one name.
func (s *set) userName(user string) string { return s.name + "/" + user }

type question struct {
	User     string    `json:"user"`
	Kind     string    `json:"kind"`
	Time     time.Time `json:"time"`
	Text     string    `json:"text"`
	Evidence []string  `json:"evidence"`
	Stale    []string  `json:"stale"`
	Answer   string    `json:"answer"`

	set  *set
	fold int
}

// readSets reads each subfolder that has questions with evidence.
func readSets(folder string) ([]*set, error) {
	files, err := filepath.Glob(filepath.Join(folder, "*", "questions.jsonl"))
	if err != nil {
		return nil, err
	}
	var sets []*set
	for _, file := range files {
		s, err := readSet(filepath.Dir(file))
		if err != nil {
			return nil, err
		}
		if len(s.questions) > 0 {
			sets = append(sets, s)
		}
	}
	if len(sets) == 0 {
		return nil, fmt.Errorf("no subfolder of %s has a questions.jsonl with evidence; see docs/retrieval.md for the format", folder)
	}
	return sets, nil
}

func readSet(folder string) (*set, error) {
	s := &set{name: filepath.Base(folder), textOf: map[[2]string]string{}}
	var err error
	if s.messages, err = readLines[memory.Message](filepath.Join(folder, "messages.jsonl.gz")); err != nil {
		return nil, err
	}
	if s.questions, err = readLines[*question](filepath.Join(folder, "questions.jsonl")); err != nil {
		return nil, err
	}
	foldOf := map[string]int{}
	for _, m := range s.messages {
		s.textOf[[2]string{m.User, m.ID}] = m.Text
		if _, seen := foldOf[m.User]; !seen {
			foldOf[m.User] = len(foldOf) % folds
		}
	}
	s.questions = slices.DeleteFunc(s.questions, func(q *question) bool { return q == nil || len(q.Evidence) == 0 })
	for _, q := range s.questions {
		q.set, q.fold = s, foldOf[q.User]
	}
	return s, nil
}

// readLines reads a file of JSON Lines, gzipped if its name says so.
func readLines[T any](path string) ([]T, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var r io.Reader = file
	if filepath.Ext(path) == ".gz" {
		if r, err = gzip.NewReader(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	var all []T
	for decoder := json.NewDecoder(r); ; {
		var value T
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", path, len(all)+1, err)
		}
		all = append(all, value)
	}
}
