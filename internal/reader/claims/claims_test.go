package claims_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/memory"
)

// monday is when every message is said.
var monday = time.Date(2025, time.March, 3, 9, 0, 0, 0, time.UTC)

// read returns the claims of a marked message, after changing each of its statements.
func read(m memory.Message, changes ...func(*reader.Statement)) []claims.Read {
	m.Time = monday
	m, r := readertest.Read(m)
	for i := range r.Statements {
		for _, change := range changes {
			change(&r.Statements[i])
		}
	}
	return claims.Of(reader.Turn{Message: m}, r)
}

func user(marked string) memory.Message { return memory.Message{Role: memory.RoleUser, Text: marked} }

func assistant(marked string) memory.Message {
	return memory.Message{Role: memory.RoleAssistant, Text: marked}
}

func byHand(marked string, metadata map[string]any) memory.Message {
	return memory.Message{Text: marked, Origin: memory.OriginManual, Metadata: metadata}
}

// describe gives the kind, rule, attribute and value of each claim, and whom it is about.
func describe(found []claims.Read) string {
	var all []string
	for _, c := range found {
		line := fmt.Sprintf("%s %s %s=%s", c.Kind, c.Rule, c.Attribute, c.Value)
		if c.About != "" {
			line += " of " + c.About
		}
		if c.Is(claims.Negative) {
			line += " (not)"
		}
		all = append(all, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(all, "; ")
}

func TestWhatIsKeptAndAsWhat(t *testing.T) {
	for _, c := range []struct {
		said memory.Message
		want string
	}{
		{user("{{home: I live in [[Tartu]]}}"), "profile home=Tartu"},
		{user("{{occupation: my ((cousin Ilse)) is a [[midwife]]}}"), "profile occupation=midwife of cousin Ilse"},
		{user("{{taste not: can't stand [[fennel]]}}"), "preference taste=fennel (not)"},
		{user("{{goal: I want to [[run a marathon]]}}"), "goal goal=run a marathon"},
		{user("{{convention: we [[squash commits]]}}"), "decision convention=squash commits"},
		{user("{{employer: I work at [[Acme]]}} and {{vehicle: I drive a [[Saab]]}}"), "profile employer=Acme; profile vehicle=Saab"},
		{user("{{language: I speak [[Dutch]] and [[Polish]]}}"), "profile language=Dutch and Polish"},
		{user("{{hobby: I [[row]] on every morning that the river is not frozen, and [[sail]]}}"), "profile hobby=row"},
		{user("{{project: I write [[one two three four five six seven eight nine ten]]}}"), "profile project=one two three four five six seven eight"},

		{user("{{allergy safety: my ((son)) has a [[nut allergy]]}}"), "rule safety allergy=nut allergy of son"},
		{user("{{style never: lay off the [[emojis]]}}"), "rule prohibition style=emojis (not)"},
		{user("{{diet diet ends: I'm not [[vegan]] any more}}"), "profile diet=vegan (not)"},
		{user("{{allergy safety past: as a child I was allergic to [[eggs]]}}"), "profile allergy=eggs"},

		{user("morning!"), ""},
		{user("{{work passing: working [[from home]] today}}"), ""},
		{user("{{style never passing: no [[bullets]] for this one}}"), ""},
		{user("She wrote: {{allergy safety quoted: I am allergic to [[latex]]}}"), ""},
		{user("{{home supposed: suppose I lived in [[Quito]]}}"), ""},
		{user("{{allergy safety joking: I'm allergic to [[Mondays]]}}"), ""},
		{user("{{task: To [[release]]}}, {{step: first [[run the tests]]}}"), ""},
		{user("{{address forget: forget my [[address]]}}"), "remark address=address"},
		{user("{{other corrects: jk}}"), "remark other="},

		{assistant("{{promise: I'll [[email the invoice]]}}"), "commitment =email the invoice"},
		{assistant("{{home: I live in [[the cloud]]}}"), ""},
		{assistant("{{conduct always: Always [[back up first]]}}"), ""},
		{user("{{promise: I'll [[email the invoice]]}}"), ""},
		{memory.Message{Role: memory.RoleAssistant, Origin: memory.OriginNote, Text: "{{home: The user lives in [[Riga]]}}"}, "profile home=Riga"},

		{byHand("Elan Viljandis", nil), "profile other="},
		{byHand("{{home supposed passing: based in [[Quito]]}}", nil), "profile home=Quito"},
		{byHand("Keine Nüsse", map[string]any{claims.RuleKey: "safety"}), "rule safety other="},
		{byHand("Sei kurz", map[string]any{claims.KindKey: "rule"}), "rule instruction other="},
		{byHand("{{style always: be [[brief]]}}", map[string]any{claims.KindKey: "preference"}), "preference style=brief"},
	} {
		if got := describe(read(c.said)); got != c.want {
			t.Errorf("%s\n gives %q\n  want %q", c.said.Text, got, c.want)
		}
	}
}

func TestDoubtHasAMiddleWay(t *testing.T) {
	// kinds lists what a statement becomes as the reader grows surer, and when it first is a rule.
	kinds := func(marked string) (kinds []memory.FactKind, ruleFrom int) {
		for percent := range 101 {
			var kind memory.FactKind
			sure := float32(percent) / 100
			if found := read(user(marked), func(s *reader.Statement) { s.Confidence, s.RuleConfidence = sure, sure*s.RuleConfidence }); len(found) > 0 {
				kind = found[0].Kind
			}
			if kinds = append(kinds, kind); kind != memory.FactRule {
				ruleFrom = percent + 1
			}
		}
		return slices.Compact(kinds), ruleFrom
	}
	fact, _ := kinds("{{home: I live in [[Tartu]]}}")
	if want := []memory.FactKind{"", claims.Remark, memory.FactProfile}; !slices.Equal(fact, want) {
		t.Errorf("a fact goes through %q, want %q", fact, want)
	}
	rule, instructionFrom := kinds("{{style always: be [[brief]]}}")
	if want := []memory.FactKind{"", claims.Remark, memory.FactPreference, memory.FactRule}; !slices.Equal(rule, want) {
		t.Errorf("a rule goes through %q, want %q", rule, want)
	}
	if _, needFrom := kinds("{{allergy safety: [[nuts]] close my throat}}"); needFrom >= instructionFrom {
		t.Errorf("an allergy is a rule from %d%%, and an instruction already from %d%%", needFrom, instructionFrom)
	}
}

func TestWhenAClaimBeginsAndEnds(t *testing.T) {
	for _, c := range []struct{ said, from, until string }{
		{"{{home: I live in [[Tartu]]}}", "", ""},
		{"{{diet diet while: no [[dairy]] until Friday}}", "", "2025-03-08 00:00"},
		{"{{trip while: I'm in [[Rome]] from tomorrow until 20 March}}", "", "2025-03-21 00:00"},
		{"{{diet diet while: no [[dairy]] for now}}", "", "2025-03-17 09:00"},
		{"{{diet diet while: no [[dairy]] since yesterday}}", "", "2025-03-17 09:00"},
		{"{{diet diet while: No [[dairy]] for now.}} See you on Friday.", "", "2025-03-17 09:00"},
		{"{{health access while: I'm on [[crutches]] for now}}", "", ""},
		{"{{health access while: I'm on [[crutches]] until Friday}}", "", "2025-03-08 00:00"},
		{"{{style always chat: for this chat answer in [[French]]}}", "", "2025-03-03 21:00"},
		{"{{home planned: we move to [[Oslo]] in June}}", "2025-06-01 00:00", ""},
		{"{{home planned: we move to [[Oslo]] this month}}", "2025-04-01 00:00", ""},
		{"{{home planned: we're going to move to [[Oslo]]}}", "", ""},
		{"{{trip planned: we want to see [[Oslo]]}}", "", "2025-05-02 09:00"},
	} {
		show := func(at time.Time) string {
			if at.IsZero() {
				return ""
			}
			return at.Format("2006-01-02 15:04")
		}
		if got := read(user(c.said))[0]; show(got.From) != c.from || show(got.Until) != c.until {
			t.Errorf("%s holds from %q until %q, want %q and %q", c.said, show(got.From), show(got.Until), c.from, c.until)
		}
	}
}

func TestAFloodOfFactsCostsNoRule(t *testing.T) {
	found := read(user(strings.Repeat("{{possession: I own a [[tent]].}} ", 300) + "{{allergy safety: I'm allergic to [[kiwi]].}}"))
	if last := found[len(found)-1]; len(found) != 200 || last.Rule != memory.RuleSafety {
		t.Errorf("kept %d claims, ending with %q", len(found), last.Text)
	}
}

func TestWhichNotesFollowThePerson(t *testing.T) {
	for marked, want := range map[string]bool{
		"{{home: Lives in [[Riga]].}}":                                     true,
		"{{tool: Uses [[pnpm]].}}":                                         false,
		"{{style always: Wants [[short answers]].}}":                       false,
		"{{home: Lives in [[Riga]].}} {{tool: Uses [[pnpm]].}}":            false,
		"{{allergy safety: Reacts to [[latex]].}} {{tool: Uses [[npm]].}}": true,
		"The build is slow.":                                               false,
	} {
		if got := claims.AboutThePerson(read(memory.Message{Text: marked, Origin: memory.OriginNote})); got != want {
			t.Errorf("%s: %t", marked, got)
		}
	}
}
