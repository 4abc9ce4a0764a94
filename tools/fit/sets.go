package main

import (
	"fmt"
	"path/filepath"

	"github.com/rem-rag/remrag/bench"
)

// folds is the number of groups that users are dealt into. Each is held out in turn.
const folds = 5

// A set is a labelled set, with those of its questions that name their evidence.
type set struct {
	*bench.Set
	judge     *bench.Judge
	questions []*question
}

// userName keeps apart users of different sets who have one name.
func (s *set) userName(user string) string { return s.Name + "/" + user }

type question struct {
	bench.Question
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
		labelled, err := bench.Read(filepath.Dir(file))
		if err != nil {
			return nil, err
		}
		labelled.Name = filepath.Base(filepath.Dir(file))
		if s := newSet(labelled); len(s.questions) > 0 {
			sets = append(sets, s)
		}
	}
	if len(sets) == 0 {
		return nil, fmt.Errorf("no subfolder of %s has a questions.jsonl with evidence; see docs/retrieval.md for the format", folder)
	}
	return sets, nil
}

// newSet deals the users into folds in the order of their first messages.
func newSet(labelled *bench.Set) *set {
	s, foldOf := &set{Set: labelled, judge: bench.NewJudge(labelled)}, map[string]int{}
	for _, m := range s.Messages {
		if _, seen := foldOf[m.User]; !seen {
			foldOf[m.User] = len(foldOf) % folds
		}
	}
	for _, q := range s.Questions {
		if len(q.Evidence) > 0 {
			s.questions = append(s.questions, &question{q, s, foldOf[q.User]})
		}
	}
	return s
}
