package encode

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/memory"
)

var said = time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)

var relationCases = [][2]string{
	{"Locker 31 holds my skis. Locker 37 holds my tent. Marin is my dentist; Marina is my landlord.",
		"Locker 31 hold skis|Locker 37 hold tent|user dentist Marin|user landlord Marina"},
	{"My sister Ilse married Tomas. He repairs violins.", "user sister Ilse|Ilse marry Tomas|Tomas repair violins"},
	{"My older sister, Ilse, lives in Ghent.", "user sister Ilse|Ilse live_in Ghent"},
	{"Ilse, my sister, works at Acme Labs.", "user sister Ilse|Ilse work_at Acme Labs"},
	{"My sister's name is Ilse and her husband is Tomas.", "user sister Ilse|Ilse husband Tomas"},
	{"My sister's husband is called Tomas.", "user sister user's sister|user's sister husband Tomas"},
	{"Tomas is Ilse’s husband.", "Ilse husband Tomas"},
	{"Tomas is the husband of Ilse.", "Ilse husband Tomas"},
	{"Ilse is married to Tomas, who tunes pianos.", "Ilse marry Tomas|Tomas tune pianos"},
	{"Tomas is a luthier in Bruges.", "Tomas be luthier|Tomas be_in Bruges"},
	{"Odalys breeds alpacas.", "Odalys breed alpacas"},
	{"I have a dog called Rex.", "user dog Rex"},
	{"My boat is called Petrel.", "user boat Petrel"},
	{"My mum lives in Tartu", "user mother user's mother|user's mother live_in Tartu"},
	{"Robert goes by Bob. Katarzyna (Kasia) teaches chess.", "Robert alias Bob|Katarzyna alias Kasia|Katarzyna teach chess"},
	{"Dr. Okafor treats my gout.", "Dr. Okafor treat gout"},
	{"I want to learn Spanish. My goal is to run a marathon.",
		"user goal learn Spanish|learn Spanish about Spanish|user goal run a marathon|run a marathon about marathon"},
	{"I've moved to Ghent and started teaching pottery.", "user move_to Ghent|user teach pottery"},
	{"I can't stand fennel, and I've never owned a car.", "user not_stand fennel|user not_own car"},
	{"I like jazz, opera and folk.", "user like jazz|user like opera|user like folk"},
	{"I think Tomas works at Acme.", "Tomas work_at Acme"},
	{"Suppose I lived in Quito. I may get a ferret. Does Ilse live in Oslo?", "user mentions Quito|user mentions Ilse|user mentions Oslo"},
	{"What should I buy my brother Anders?", "user brother Anders"},
	{"Ilse and Tomas got married in Ghent.", "Ilse marry_in Ghent|Ilse marry Tomas|Tomas marry_in Ghent"},
	{"Big day for Ilse and for Tomas.", "user mentions Ilse|Ilse near Tomas"},
	{"my sister ilse is married to tomas. tomas repairs violins.", "user sister ilse|ilse marry tomas|tomas repair violins"},
	{"Thanks, Ana! That's great.", ""},
	{"```\nFoo is my sister\n```", ""},
}

func TestRelations(t *testing.T) {
	for _, c := range relationCases {
		var got []string
		for _, r := range Relations(memory.Message{Text: c[0], Time: said}) {
			got = append(got, r.From.Name+" "+r.Type+" "+r.To.Name)
		}
		if got := strings.Join(got, "|"); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestOnlyPeopleStateRelations(t *testing.T) {
	m := memory.Message{Text: "My sister is Ilse.", Speaker: "Ana"}
	if got := Relations(m); len(got) != 1 || got[0].From != (memory.Entity{Name: "Ana", Kind: memory.EntitySpeaker}) {
		t.Errorf("a speaker's relations are %v", got)
	}
	if got := Relations(memory.Message{Text: "The user's sister is Ilse.", Role: memory.RoleAssistant, Origin: memory.OriginNote}); len(got) != 1 || got[0].From.Name != memory.UserName {
		t.Errorf("a note's relations are %v", got)
	}
	for _, m.Role = range []memory.Role{memory.RoleAssistant, memory.RoleTool, memory.RoleSystem} {
		if got := Relations(m); got != nil {
			t.Errorf("role %s states %v", m.Role, got)
		}
	}
}

func show(events []memory.Event) string {
	var all []string
	for _, e := range events {
		if e.Negated {
			e.Action = "not " + e.Action
		}
		s := fmt.Sprintf("%s(%s,%s,%s)%s", e.Intent, e.Actor, e.Action, e.Object, e.Outcome)
		if !e.Until.IsZero() {
			s += "@" + e.Time.Format(time.DateOnly)
		}
		all = append(all, s)
	}
	return strings.Join(all, " ")
}

func TestEvents(t *testing.T) {
	for _, c := range [][2]string{
		{"I had my cast off yesterday", "states(user,have,my cast)@2024-02-29"},
		{"Last Monday I sold the van, and I'll buy a bike tomorrow.", "states(user,sell,the van)@2024-02-26 states(user,buy,a bike)planned@2024-03-02"},
		{"I prefer dark mode for all UI work", "prefers(user,prefer,dark mode)"},
		{"Never book red-eye flights.", "forbids(,not book,red-eye flights)"},
		{"Please don't use emoji", "forbids(,not use,emoji)"},
		{"I'd like to visit Japan.", "wants(user,visit,Japan)"},
		{"Where does Ilse work?", "asks(Ilse,work,)"},
		{"Could you send the report?", "instructs(you,send,the report)"},
		{"First run the tests, then tag the release and push the image.", "instructs(,run,the tests) instructs(,tag,the release) instructs(,push,the image)"},
		{"Ran the migration. The deploy failed.", "states(user,run,the migration) states(deploy,fail,)failure"},
		{"I managed to fix the boiler", "states(user,fix,the boiler)success"},
		{"I couldn't open the file", "states(user,not open,the file)failure"},
		{"ok ta", "small_talk(user,,)"},
		{"Good morning!", "small_talk(user,,)"},
	} {
		if got := show(Events(memory.Message{Text: c[0], Time: said})); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestTheCallersActionAndOutcomeWin(t *testing.T) {
	m := memory.Message{Role: memory.RoleTool, Text: "Ran the suite. The build failed.", Action: "ci.run", Outcome: "flaky"}
	if got, want := show(Events(m)), "states(tool,ci.run,the suite)flaky"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAsk(t *testing.T) {
	for query, want := range map[string]string{
		"what does my sister's husband do?":      ">sister>husband",
		"Where does Ilse's hubby work":           "Ilse>husband",
		"who is the boss of my mum?":             ">mother>manager",
		"What is the user's dentist's hometown?": ">dentist>hometown",
		"How big is the town where I grew up?":   ">grow",
		"Who is the man my sister married?":      ">sister>marry",
		"What is a kiln?":                        "",
	} {
		got := ""
		for _, path := range Ask(query).Paths {
			got += path.Owner
			for _, step := range path.Steps {
				got += ">" + step.Role
			}
		}
		if got != want {
			t.Errorf("%q asks for %q, want %q", query, got, want)
		}
	}
}

func FuzzEncode(f *testing.F) {
	for _, c := range relationCases {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, s string) {
		m := memory.Message{Text: s, Time: said}
		for _, e := range Events(m) {
			if e.Intent == "" || e.Span.Start > e.Span.End || e.Span.End > len(s) {
				t.Fatalf("bad event %+v", e)
			}
		}
		for _, r := range Relations(m) {
			if r.From.Name == "" || r.Type == "" || r.To.Name == "" {
				t.Fatalf("bad relation %+v", r)
			}
		}
		Ask(s)
		EdgeTypes(s)
	})
}

func BenchmarkRelations(b *testing.B) {
	m := memory.Message{Text: "Thanks! I went to the pottery class last Friday with my sister, and we made a bowl that I really like.", Time: said}
	for b.Loop() {
		Relations(m)
	}
}
