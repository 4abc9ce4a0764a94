package bench

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/memory"
)

func generate(t testing.TB, plan Plan) *Set {
	t.Helper()
	set, err := Generate(plan)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestGeneratedLabelsAreTrue(t *testing.T) {
	for seed, size := range []int{100, 101, 250, 333, 1000, 1000, 1000, 20_000} {
		set := generate(t, Plan{Messages: size, Users: 1 + size/333%3, Seed: uint64(seed)})
		if err := set.validate(); err != nil || len(set.Messages) != size {
			t.Fatalf("%d messages of %d: %v", len(set.Messages), size, err)
		}
		for _, history := range byUser(set.Messages) {
			if !slices.IsSortedFunc(history, func(a, b memory.Message) int { return a.Time.Compare(b.Time) }) {
				t.Errorf("size %d: time runs backwards", size)
			}
		}
		for _, m := range set.Messages {
			if m.Text == "" || strings.ContainsAny(m.Text, "{|}$") {
				t.Fatalf("a message reads %q", m.Text)
			}
		}
		judge := NewJudge(set)
		for _, q := range set.Questions {
			if q.Quiet || len(q.Steps) > 0 {
				continue
			}
			last := judge.messages[[2]string{q.User, q.Evidence[len(q.Evidence)-1]}]
			if strings.ContainsAny(q.Text, "{|}$") || !strings.Contains(words(last.Text), strings.TrimSpace(words(q.Answer))) || !last.Time.Before(q.Time) {
				t.Errorf("%q does not answer %+v", last.Text, q)
			}
			for _, id := range q.Stale {
				if !judge.messages[[2]string{q.User, id}].Time.Before(last.Time) {
					t.Errorf("%s is stale, yet not older than %s", id, last.ID)
				}
			}
		}
	}
}

func TestTheSeedDecidesTheHistory(t *testing.T) {
	a, again, other := generate(t, Plan{Messages: 300, Seed: 7}), generate(t, Plan{Messages: 300, Seed: 7}), generate(t, Plan{Messages: 300, Seed: 8})
	if !cmp.Equal(a, again) || cmp.Equal(a, other) {
		t.Errorf("same seed equal: %v; other seed equal: %v", cmp.Equal(a, again), cmp.Equal(a, other))
	}
}

func TestBadPlans(t *testing.T) {
	for _, plan := range []Plan{{Messages: 99}, {Messages: -1}, {Messages: 1_000_001}, {Messages: 100, Users: 2}, {Users: -1}} {
		if _, err := Generate(plan); !errors.Is(err, memory.ErrInvalid) {
			t.Errorf("%+v gives %v", plan, err)
		}
	}
}

func TestASetSurvivesItsFolder(t *testing.T) {
	set, folder := generate(t, Plan{Messages: 1000}), filepath.Join(t.TempDir(), "synthetic")
	if err := set.Write(folder); err != nil {
		t.Fatal(err)
	}
	read, err := Read(folder)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(set, read); diff != "" {
		t.Error(diff)
	}
	if err := os.Remove(filepath.Join(folder, markerFile)); err != nil {
		t.Fatal(err)
	}
	if err := set.Write(folder); err == nil {
		t.Error("a set that was not generated was overwritten")
	}
}

const (
	locomoFile = `[{"sample_id": "c1", "conversation": {"speaker_a": "Ana", "speaker_b": "Bo",
		"session_1_date_time": "1:05 pm on 8 May, 2023", "session_2_date_time": "9:00 am on 1 June, 2023",
		"session_1": [{"speaker": "Ana", "dia_id": "D1:1", "text": "I got a kiln in 2021.", "blip_caption": "a photo of a kiln"},
			{"speaker": "Bo", "dia_id": "D1:2", "text": "Nice."}]},
		"qa": [{"question": "When did Ana get a kiln?", "answer": 2021, "evidence": ["D1:1; D:1:02", "D9:9"], "category": 2},
			{"question": "When did Bo get a kiln?", "adversarial_answer": "2021", "evidence": ["D1:1"], "category": 5},
			{"question": "Unlabelled?", "answer": "yes", "evidence": [], "category": 3}]}]`
	longMemEvalFile = `[{"question_id": "q1", "question_type": "multi-session", "question": "How many hives?", "answer": 3,
		"question_date": "2023/05/30 (Tue) 23:40", "haystack_dates": ["2023/05/20 (Sat) 02:21"],
		"haystack_sessions": [[{"role": "user", "content": ""}, {"role": "user", "content": "I have 3 hives.", "has_answer": true}, {"role": "assistant", "content": "Good."}]]},
		{"question_id": "q2_abs", "question_type": "multi-session", "question": "How many cows?", "answer": "Not said.",
		"question_date": "2023/05/30 (Tue) 23:40", "haystack_dates": ["2023/05/20 (Sat) 02:21"],
		"haystack_sessions": [[{"role": "user", "content": "I have 3 hives.", "has_answer": true}]]}]`
)

func TestPublishedLayouts(t *testing.T) {
	for file, want := range map[string][]string{
		locomoFile: {
			"c1/D1:1 s1 user Ana 2023-05-08 13:05 I got a kiln in 2021. [shares a photo of a kiln]", "c1/D1:2 s1 user Bo 2023-05-08 13:05 Nice.",
			"c1 temporal 2023-05-09 2021 c1/D1:1 c1/D1:2",
		},
		longMemEvalFile: {
			"q1/0.1 s0 user  2023-05-20 02:21 I have 3 hives.", "q1/0.2 s0 assistant  2023-05-20 02:21 Good.",
			"q1 multi-session 2023-05-30 3 q1/0.1",
		},
	} {
		set, err := decodePublished(strings.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, m := range set.Messages {
			got = append(got, strings.Join([]string{m.ID, m.Session, string(m.Role), m.Speaker, m.Time.Format("2006-01-02 15:04"), m.Text}, " "))
		}
		for _, q := range set.Questions {
			got = append(got, strings.Join(append([]string{q.User, q.Kind, q.Time.Format("2006-01-02"), q.Answer}, q.Evidence...), " "))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	for _, file := range []string{``, `{}`, `[{"a": 1}]`, `[1]`, locomoFile[:len(locomoFile)-1], strings.Replace(locomoFile, "8 May", "May", 1)} {
		if _, err := decodePublished(strings.NewReader(file)); err == nil {
			t.Errorf("%.30q was read", file)
		}
	}
}

func FuzzPublished(f *testing.F) {
	f.Add(locomoFile)
	f.Add(longMemEvalFile)
	f.Fuzz(func(t *testing.T, file string) {
		set, err := decodePublished(strings.NewReader(file))
		if err != nil {
			return
		}
		judge := NewJudge(set)
		for _, q := range set.Questions {
			if len(q.Evidence) == 0 || judge.text(q.User, q.Evidence[0]) == "" {
				t.Errorf("%+v has no evidence", q)
			}
		}
	})
}
