package procedural

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/memory"
)

// A diary writes sessions into a book, a day apart.
type diary struct {
	Book
	written []*Note
	day     int
}

// session adds turns: "> text" is the user's, and anything else is actions, of which one that ends in "!" fails.
func (d *diary) session(turns ...string) {
	d.day++
	var messages []memory.Message
	for _, turn := range turns {
		if said, ok := strings.CutPrefix(turn, "> "); ok {
			messages = append(messages, memory.Message{Role: memory.RoleUser, Text: said})
			continue
		}
		for action := range strings.FieldsSeq(turn) {
			m := memory.Message{Role: memory.RoleTool, Text: "output", Action: action, Outcome: "ok"}
			if name, fails := strings.CutSuffix(action, "!"); fails {
				m.Action, m.Outcome = name, "error"
			}
			messages = append(messages, m)
		}
	}
	for i, m := range messages {
		m, reading := readertest.Read(m)
		n, _ := NoteOf(memory.Episode{Message: m, Key: memory.Key(len(d.written) + 1)}, reading)
		n.id, n.ref, n.session = fmt.Sprint("m", n.key), fmt.Sprint("m", n.key), fmt.Sprint("s", d.day)
		if n.time = time.Date(2025, 1, d.day, 9, i, 0, 0, time.UTC); m.Role == memory.RoleUser {
			n.request = m.Text
		}
		d.written = append(d.written, &n)
		d.put([]*Note{&n})
	}
}

func (d *diary) repeat(times int, turns ...string) {
	for range times {
		d.session(turns...)
	}
}

func (d *diary) want(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, p := range d.List(memory.Filter{}) {
		got = append(got, spell(p.Name, p.Steps))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLearnsEachTaskWithItsOptionalSteps(t *testing.T) {
	var d diary
	d.repeat(3, "> Please ship the release.", "hello test bump tag upload goodbye")
	d.repeat(2, "> Can you ship a release for Friday?", "test bump changelog tag upload")
	d.session("> Time to ship the release", "test weather tag bump upload")
	d.session("> Ship the release", "test bump!")
	d.repeat(3, "> I need to file my expenses.", "scan fill submit")
	d.session("> What's the forecast?", "locate weather")
	d.want(t, "Ship the release = test / bump / changelog? / tag / upload", "file my expenses = scan / fill / submit")
	if p := d.List(memory.Filter{})[0]; p.Support != 7 || *p.SuccessRate != 0.86 || len(p.Sources) != 7 {
		t.Errorf("support %d, success %v, sources %v", p.Support, *p.SuccessRate, p.Sources)
	}
}

func TestOneVagueRequestDoesNotJoinTasks(t *testing.T) {
	var d diary
	d.repeat(4, "> Got a job for you", "login scan fill submit")
	d.repeat(3, "> Got a job for you", "login test bump tag")
	if list := d.List(memory.Filter{}); len(list) != 2 {
		t.Errorf("got %+v", list)
	}
}

func TestRevisedWhenBehaviourChanges(t *testing.T) {
	var d diary
	d.repeat(12, "> Deploy the shop", "build test ftp_upload restart announce")
	id := d.List(memory.Filter{})[0].ID
	d.session("> Deploy the shop", "test build push_image restart announce")
	d.want(t, "Deploy the shop = build / test / ftp_upload / restart / announce")
	d.repeat(2, "> Deploy the shop", "test build push_image restart announce")
	d.want(t, "Deploy the shop = test / build / push_image / restart / announce")
	if got := d.List(memory.Filter{})[0].ID; got != id {
		t.Errorf("its id changed from %s to %s", id, got)
	}
}

func TestNoiseIsNoProcedure(t *testing.T) {
	for _, sessions := range []int{40, 500} {
		for _, actions := range []int{8, 12, 20, 40, 100} {
			d, r := new(diary), rand.New(rand.NewPCG(uint64(sessions), uint64(actions)))
			for range sessions {
				var turns []string
				for range 8 {
					turns = append(turns, fmt.Sprintf("act%d", r.IntN(actions)))
				}
				d.session(turns...)
			}
			d.want(t)
			d.repeat(3, "> Ship it", "test tag push")
			d.want(t, "Ship it = test / tag / push")
		}
	}
}

func TestARoutineShowsThroughStrayActions(t *testing.T) {
	d := new(diary)
	for i := range 30 {
		d.session("> Ship it", fmt.Sprintf("test a%d tag b%[1]d c%[1]d push", i))
	}
	d.want(t, "Ship it = test / tag / push")
}

func TestRunsWithinOneSession(t *testing.T) {
	var d diary
	d.session("pull test push", "pull test push", "pull test push")
	d.want(t, "pull to push = pull / test / push")
}

func TestLearnsFromPlainText(t *testing.T) {
	var d diary
	did := func(verb, object string) string {
		return "{{step past: {{states: <<I>> [[" + verb + "]] ((" + object + "))}}}}. "
	}
	stop, backUp, restart := did("stopped", "the database"), did("copied", "the files"), did("restarted", "the server")
	d.repeat(2, "> Backup night.", "> "+stop, "> "+backUp, "> "+restart)
	d.want(t)
	d.session("> It is backup night again.", "> "+stop+backUp, "> "+did("ate", "a sandwich"), "> "+restart)
	d.want(t, "Backup night = stop database / copy files / restart server")
}

// telling is a user's turn that tells a procedure.
func telling(task string, steps ...string) string {
	return "> {{task: " + task + "}}: {{step: " + strings.Join(steps, "}}, {{step: ") + "}}"
}

func TestALaterTellingReplaces(t *testing.T) {
	var d diary
	d.session(telling("release", "test", "tag"))
	d.session(telling("brew tea", "boil water", "steep"))
	d.session(telling("release process", "lint", "test", "tag"))
	d.want(t, "release process = lint / test / tag", "brew tea = boil water / steep")
}

func TestMatch(t *testing.T) {
	var d diary
	d.repeat(3, "> Please ship the release.", "run_tests bump_version push_tag")
	d.repeat(3, "> File my travel expenses.", "scan_receipts fill_form submit_claim")
	d.session(telling("brew tea", "boil water", "steep the leaves"))
	for query, want := range map[string]string{
		"How do I do a release?":              "ship the release",
		"what's the process for expenses":     "File my travel expenses",
		"Walk me through submitting a claim.": "File my travel expenses",
		"How do I make tea?":                  "brew tea",
		"Ship the release now":                "ship the release",
		"How do I renew my passport?":         "",
		"Which tea does my aunt like?":        "",
		"":                                    "",
	} {
		matches, err := d.Match(Search{Query: memory.Query{Text: query}})
		got := ""
		for _, m := range matches {
			got += m.Name
		}
		if got != want || err != nil {
			t.Errorf("%q finds %q, %v; want %q", query, got, err, want)
		}
	}
}

func TestNext(t *testing.T) {
	var d diary
	d.repeat(4, "> Ship the release", "login test bump tag")
	d.repeat(2, "> Ship the release", "login test changelog bump tag")
	d.repeat(3, "> File my expenses", "login scan submit")
	d.session("> Steps to brew tea:\n1. boil the water\n2. warm the pot (optional)\n3. steep the leaves")
	d.session("> File my expenses please", "login")
	for _, c := range []struct{ session, steps, want string }{
		{"", "login test", "bump"},
		{"", "login test changelog", "bump"},
		{"", "login test bump tag", ""},
		{"", "boil_water", "steep the leaves"},
		{"", "juggle", ""},
		{"s11", "", "scan"},
		{"s11", "scan", "submit"},
		{"unknown", "", ""},
	} {
		if got := d.Next(memory.Filter{}, c.session, strings.Fields(c.steps)); got.Next != c.want {
			t.Errorf("after %q %q comes %q, want %q", c.session, c.steps, got.Next, c.want)
		}
	}
	if matches, _ := d.Match(Search{Query: memory.Query{Text: "What's next?", Session: "s11"}}); len(matches) != 1 || matches[0].Name != "File my expenses" {
		t.Errorf("what's next finds %+v", matches)
	}
}

// randomRun adds a noisy run of one of some tasks.
func (d *diary) randomRun(r *rand.Rand, tasks int) {
	task := string(rune('a'+r.IntN(tasks)%26)) + strings.Repeat("x", r.IntN(max(1, tasks/26)))
	steps := []string{"login"}
	for i := range 6 {
		if r.IntN(8) > 0 {
			steps = append(steps, fmt.Sprint(task, i))
		}
	}
	d.session("> handle the q"+task+" matter", strings.Join(steps, " "))
}

func TestProceduresDependOnlyOnTheNotes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var d diary
	clusterings := map[*clustering]bool{}
	for i := range 2*alwaysSettled + 100 {
		if d.randomRun(r, 12); i >= 2*alwaysSettled {
			d.List(memory.Filter{})
			for _, v := range d.views {
				clusterings[v.settled] = true
			}
		}
	}
	if len(clusterings) > 5 {
		t.Errorf("100 new runs had all runs clustered %d times", len(clusterings))
	}
	notes := slices.Clone(d.written)
	r.Shuffle(len(notes), func(i, j int) { notes[i], notes[j] = notes[j], notes[i] })
	var fresh Book
	fresh.put(notes)
	if diff := cmp.Diff(fresh.List(memory.Filter{}), d.List(memory.Filter{})); diff != "" || d.Count() != 12 {
		t.Errorf("%d procedures, want 12\n%s", d.Count(), diff)
	}
}

// BenchmarkLearn compares learning from scratch with taking in one more run.
func BenchmarkLearn(b *testing.B) {
	for _, runs := range []int{1000, 10_000} {
		r := rand.New(rand.NewPCG(1, 2))
		var d diary
		for range runs {
			d.randomRun(r, 52)
		}
		b.Run(fmt.Sprint("all/", runs), func(b *testing.B) {
			for b.Loop() {
				var fresh Book
				fresh.put(d.written)
				fresh.entries(memory.Filter{})
			}
		})
		d.entries(memory.Filter{})
		b.Run(fmt.Sprint("one-more/", runs), func(b *testing.B) {
			for b.Loop() {
				d.randomRun(r, 52)
				d.entries(memory.Filter{})
			}
		})
	}
}
