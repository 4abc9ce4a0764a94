package procedural

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/memory"
)

func spell(name string, steps []memory.Step) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		if names[i] = step.Name; step.Optional {
			names[i] += "?"
		}
	}
	return name + " = " + strings.Join(names, " / ")
}

func TestToldProcedures(t *testing.T) {
	const release = "{{task: To [[release]]}}: "
	for said, want := range map[string]string{
		release + "{{step: first [[run the tests]]}}, {{step: and finally [[push the tag]] to origin.}}":                                      "release = run the tests / push the tag to origin",
		release + "{{step: [[test]].}} It takes ages. {{step optional: [[Write notes]] if needed.}} {{step: Tag.}}":                           "release = test / Write notes? / Tag",
		release + "{{step: [[test]], [[tag]] and [[push]]}}":                                                                                  "release = test / tag / push",
		release + "{{step: [[test]]}}, {{step: [[tag]]}}. {{task: For a [[hotfix]]}} {{step: [[patch]]}}, {{step: [[ship]]}}":                 "release = test / tag\nhotfix = patch / ship",
		"Thanks! {{task: Here's how we [[deploy]]}}:\n1. Build the image\n   on CI\n2. Migrate (optional)\n\n3. Restart\n\nAny doubts?\n- no": "deploy = Build the image / Migrate? / Restart",
		"{{task: Release checklist}}:\n- freeze\n- {{step optional: [[write notes]] if needed}}\n- publish":                                   "Release checklist = freeze / write notes if needed? / publish",
		"{{task: To [[brew tea]]}}:\n{{step: [[boil water]]}}\n{{step: [[steep]]}}":                                                           "brew tea = boil water / steep",
		"Steps to rotate keys:\n1. Create one\n2. Revoke the old (optional)":                                                                  "rotate keys = Create one / Revoke the old?",
		"{{task: Steps to [[rotate]] keys}}:\n1. Create one\n2. Revoke the old":                                                               "rotate keys = Create one / Revoke the old",

		release + "{{step: [[tag]]}}":                                         "",
		release + "{{step past: I [[tested]]}} and {{step past: [[tagged]]}}": "",
		"{{task quoted: To [[release]]}}:\n1. test\n2. tag":                   "",
		"{{step: First [[test]]}}, {{step: then [[tag]]}}":                    "",
		"Shopping:\n- eggs\n- milk":                                           "",
	} {
		m, reading := readertest.User(said)
		var got []string
		for _, r := range recipesOf(m.Text, reading) {
			got = append(got, spell(r.Name, r.Steps))
		}
		if strings.Join(got, "\n") != want {
			t.Errorf("%q\n got %q\nwant %q", said, got, want)
		}
	}
}

func TestReportedSteps(t *testing.T) {
	for _, c := range []struct {
		role       memory.Role
		said, want string
		outcome    int
	}{
		{memory.RoleUser, "{{instructs: now [[restart]] ((the 2 servers))}}", "restart servers", 0},
		{memory.RoleUser, "{{step past: {{states: <<I>> [[reset]] ((the router))}}}} {{states failure: but no luck}}", "reset router", failed},
		{memory.RoleAssistant, "{{done: {{states success: <<I>> [[reset]] ((your password))}}}}", "reset password", succeeded},
		{memory.RoleAssistant, "{{instructs: [[Restart]] ((the server))}}", "", 0},
		{memory.RoleAssistant, "{{done: {{states: [[Noted]]}}}}", "", 0},
		{memory.RoleUser, "{{instructs negated: don't [[restart]] ((the server))}}", "", 0},
		{memory.RoleUser, "{{step: {{states pending: <<I>>'ll [[reset]] ((the router))}}}}", "", 0},
		{memory.RoleUser, "{{states: <<I>> [[see]] ((your point))}}", "", 0},
	} {
		m, reading := readertest.Read(memory.Message{Role: c.role, Text: c.said})
		if n, _ := NoteOf(memory.Episode{Message: m}, reading); strings.Join(n.steps, ", ") != c.want || n.outcome != c.outcome {
			t.Errorf("%q gives %q with outcome %d, want %q with %d", c.said, n.steps, n.outcome, c.want, c.outcome)
		}
	}
}

func FuzzListedSteps(f *testing.F) {
	f.Add("1. test\n2. tag (optional)")
	f.Add("- a\n  b\n\n* c\n1. ")
	f.Fuzz(func(t *testing.T, s string) {
		for _, r := range recipesOf("Steps to go:\n"+strings.ToValidUTF8(s, ""), reader.Reading{}) {
			if len(r.Steps) < 2 || len(r.Steps) > maxSteps {
				t.Errorf("%d steps", len(r.Steps))
			}
			for _, step := range r.Steps {
				if step.Name == "" || len(step.Name) > maxStepBytes || strings.Contains(step.Name, "\n") || !utf8.ValidString(step.Name) {
					t.Errorf("step %q", step.Name)
				}
			}
		}
	})
}
