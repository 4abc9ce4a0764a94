package reader

import (
	"regexp"
	"strings"
	"sync"

	"github.com/rem-rag/remrag/memory"
)

// A wording is a way to begin a statement. One that means nothing keeps look-alikes from those after it.
type wording struct {
	pattern *regexp.Regexp
	means   Statement
}

type wordingSource struct {
	pattern string
	means   Statement
}

// In a pattern, I, AM, HAVE and MY stand for the speaker with any adverb, KIN for one
// of their household, and … for the value. A group named value may take its place.
var (
	userWordings = compileOnce(personal, `i|we`, `i'?m|i am|we're|we are`, `my|our`)
	noteWordings = compileOnce(personal, `i|we|(?:the )?user`, `i'?m|i am|we're|we are|(?:the )?user is`, `my|our|(?:the )?user's`)
	ownWordings  = compileOnce(commitments, `i|we`, ``, ``)
)

func wordingsOf(m memory.Message) []wording {
	switch {
	case m.Origin != "":
		return noteWordings()
	case m.Role == memory.RoleAssistant:
		return ownWordings()
	}
	return userWordings()
}

func compileOnce(table []wordingSource, i, am, my string) func() []wording {
	const adverb = `(?: (?:also|now|just|still|really|currently|recently|finally|severely|very|strictly))*`
	return sync.OnceValue(func() (wordings []wording) {
		expand := strings.NewReplacer(
			"I", `(?:`+i+`)(?:'ve| have| has)?`+adverb, "HAVE", `(?:`+i+`)`+adverb+`(?:'ve got| have got| have| has)`,
			"AM", `(?:`+am+`)`+adverb, "MY", `(?:`+my+`)`, "…", `(?P<value>.+)`,
			"KIN", `(?P<about>(?:wife|husband|partner|son|daughter|kid|child|baby)(?: \pL+)??)`)
		for _, w := range table {
			pattern := strings.ReplaceAll(expand.Replace(w.pattern), "'", `['’]`)
			wordings = append(wordings, wording{regexp.MustCompile(`(?i)^(?:` + pattern + `)`), w.means})
		}
		return wordings
	})
}

const (
	diets      = `(?:a )?(?:strict )?(?P<value>vegan|vegetarian|pescatarian|teetotal|gluten[- ]free)\b`
	conditions = `(?P<value>(?:type \w+ )?diabet(?:ic|es)|epilep(?:tic|sy)|co?eliac|asthma(?:tic)?|pregnant|lactose intolerant)\b`
	notNow     = `(?:no longer|not|never)`
	doNot      = `(?:don'?t|do not|doesn'?t|does not)`
	named      = `(?:'s name is| is called| is named| is) (?P<value>(?-i:\p{Lu})\pL+)`
)

var personal = []wordingSource{
	{`(?:always|never) (?:mind|again|ever$|a|an|the|so|been|had|\w{2,}(?:ed|ing)|seen|heard|thought|knew|good|nice|happy|glad)\b`, Statement{}},
	{`HAVE an? (?:\w+ )?(?:question|problem|issue|bug|error|idea|feeling|doubt|lot|few|bit|couple|look|request|meeting|headache|cold)\b`, Statement{}},

	{`(?:please )?forget MY (?:home )?(?P<value>address)`, Statement{Attribute: "address", Change: Forgets}},
	{`(?:please )?forget MY …`, Statement{Attribute: memory.AttributeOther, Change: Forgets}},

	// What has ended.
	{`AM ` + notNow + ` allergic to …`, Statement{Attribute: "allergy", Change: Ends}},
	{`AM ` + notNow + ` ` + diets, Statement{Attribute: "diet", Change: Ends}},
	{`I (?:no longer|` + doNot + `) works? (?:at|for) …`, Statement{Attribute: "employer", Change: Ends}},
	{`I (?:no longer|` + doNot + `) lives? in …`, Statement{Attribute: "home", Change: Ends}},
	{`I (?:quit|left|resigned from) (?:my job at )?(?P<value>(?-i:\p{Lu}).*|my job)`, Statement{Attribute: "employer", Change: Ends}},
	{`I (?:quit|stopped|gave up|sold|cancell?ed) (?:using |my |our |the )?…`, Statement{Attribute: memory.AttributeOther, Change: Ends}},
	{`(?:I no longer \w+|AM no longer) …`, Statement{Attribute: memory.AttributeOther, Change: Ends}},
	{`(?:I ` + doNot + ` \w+|AM not) (?P<value>.+) any ?more`, Statement{Attribute: memory.AttributeOther, Change: Ends}},

	// Rules.
	{`(?:AM|MY KIN is(?: \w+ly)?) (?:allergic|intolerant) to …`, Statement{Attribute: "allergy", Rule: memory.RuleSafety}},
	{`(?:HAVE|MY KIN has) an? (?:severe |serious |mild )?(?P<value>[\pL ]+) (?:allergy|intolerance)`, Statement{Attribute: "allergy", Rule: memory.RuleSafety}},
	{`(?:AM|HAVE|MY KIN (?:is|has)) ` + conditions, Statement{Attribute: "health", Rule: memory.RuleSafety}},
	{`(?:I uses? an?|AM(?: in an?)?) (?P<value>wheelchair|screen reader|deaf|blind|colou?r[- ]?blind|dyslexic)(?:[.!,]|$| and| so| user)`, Statement{Attribute: "health", Rule: memory.RuleAccess}},
	{`(?:AM|MY KIN is) ` + diets, Statement{Attribute: "diet", Rule: memory.RuleDiet}},
	{`I (?:never|` + doNot + `|can'?t|cannot) (?:eat|drink)s? …`, Statement{Attribute: "diet", Rule: memory.RuleDiet, Denied: true}},
	{`(?:(?:from now on|in future|going forward),? (?:please )?(?:` + doNot + `|never|no)|(?:you (?:should|must) )?never|` + doNot + ` ever) …`, Statement{Attribute: "conduct", Rule: memory.RuleProhibition}},
	{`(?:from now on,?|in future,|going forward,|(?:you (?:should|must) )?always) …`, Statement{Attribute: "conduct", Rule: memory.RuleInstruction}},
	{`call me (?P<value>(?-i:\p{Lu}).*)`, Statement{Attribute: "name", Rule: memory.RuleInstruction}},

	// Changes.
	{`I (?:moved|relocated) (?:from .+ )?to (?P<value>(?-i:\p{Lu}).*)`, Statement{Attribute: "home", Change: Changes}},
	{`I (?:started (?:working|a new job) at|got a (?:new )?job at) …`, Statement{Attribute: "employer", Change: Changes}},
	{`I (?:switched|migrated|changed) (?:from .+ |over )?to …`, Statement{Attribute: memory.AttributeOther, Change: Changes}},

	// Facts.
	{`MY name is …`, Statement{Attribute: "name"}},
	{`AM (?P<value>\d\d) years old`, Statement{Attribute: "age"}},
	{`(?:I lives?|AM (?:living|based)) in …`, Statement{Attribute: "home"}},
	{`(?:AM from|I grew up in) …`, Statement{Attribute: "origin"}},
	{`I works? (?:at|for) …`, Statement{Attribute: "employer"}},
	{`(?:I works? as(?: an?)?|MY job is) …`, Statement{Attribute: "occupation"}},
	{`AM an? (?P<value>(?:\w+ )?(?:nurse|doctor|teacher|student|engineer|developer|designer|lawyer|accountant|manager))\b`, Statement{Attribute: "occupation"}},
	{`MY birthday is (?:on )?…`, Statement{Attribute: "birthday"}},
	{`MY (?:new )?address is …`, Statement{Attribute: "address"}},
	{`MY (?:new )?phone number is …`, Statement{Attribute: "phone"}},
	{`MY (?:new )?e-?mail(?: address)? is …`, Statement{Attribute: "email"}},
	{`MY (?:wife|husband|partner)` + named, Statement{Attribute: "partner"}},
	{`MY (?:son|daughter)` + named, Statement{Attribute: "child"}},
	{`MY (?:sister|brother|mother|father)` + named, Statement{Attribute: "relative"}},
	{`MY (?:manager|boss)` + named, Statement{Attribute: "colleague"}},
	{`MY (?:dog|cat)` + named, Statement{Attribute: "pet"}},
	{`HAVE (?:an?|two|three) (?P<value>(?:\w+ )?(?:dog|cat|puppy|kitten)s?\b.*)`, Statement{Attribute: "pet"}},
	{`I drives? an? …`, Statement{Attribute: "vehicle"}},
	{`I speaks? (?P<value>(?-i:\p{Lu}).*)`, Statement{Attribute: "language"}},
	{`I takes? (?P<value>\d+ ?mg .+)`, Statement{Attribute: "medication"}},
	{`I plays? (?:the )?…`, Statement{Attribute: "hobby"}},
	{`(?:HAVE|I owns?) (?:an?|two|three) …`, Statement{Attribute: "possession"}},
	{`MY favou?rite [\pL ]+ is …`, Statement{Attribute: "favourite"}},
	{`I (?:hates?|dislikes?|can'?t stand|` + doNot + ` like) …`, Statement{Attribute: "taste", Denied: true}},
	{`I (?:like|love|prefer|enjoy)s? …`, Statement{Attribute: "taste"}},
	{`(?:MY goal is|AM (?:training|saving(?: up)?) for) (?:to )?…`, Statement{Attribute: "goal"}},
	{`I (?:decided|agreed|settled) (?:to|on|that) (?:use )?…`, Statement{Attribute: "decision"}},
	{`I uses? …`, Statement{Attribute: "tool"}},
	// "My aim is okay" tells nothing, but a name or a number does.
	{`MY (?:\S+ ){1,3}is (?:now )?(?P<value>(?-i:\p{Lu}|\S*\d).*)`, Statement{Attribute: memory.AttributeOther}},
}

var commitments = []wordingSource{
	{`I(?:'ll| will) (?P<value>(?:send|e-?mail|call|book|schedule|remind|refund|cancel|order|file|escalate|follow up|get back)\b.*)`, Statement{Attribute: Promise}},
	{`I (?P<value>(?:sent|e-?mailed|called|booked|scheduled|refunded|issued|cancell?ed|ordered|filed|escalated)\b.*)`, Statement{Attribute: Done}},
}
