package procedural

import (
	"regexp"
	"strings"
	"sync"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A recipe is a procedure as a person told it.
type recipe struct {
	Name  string        `json:"name"`
	Steps []memory.Step `json:"steps"`
}

const (
	maxRecipes = 8
	maxSteps   = 40
	// maxRecipeBytes is how far past its heading a recipe is read.
	maxRecipeBytes = 8 << 10
)

type grammar struct {
	// Each heading's first group is the name. What it leaves unmatched holds the steps.
	plain, habit []*regexp.Regexp
	// The others take the steps apart.
	item, inlineNumber, opener, joint, comma, lead, optional *regexp.Regexp
}

var recipeGrammar = sync.OnceValue(func() *grammar {
	const (
		preface = `(?i)^(?:(?:ok|okay|so|also|and|btw|fyi|actually|note|remember|update|correction|new rule|from now on|going forward|for future reference|for next time)(?: that| this)?[,:.]?\s+)*`
		noun    = `(?:steps|process|procedure|workflow|routine|checklist|runbook|recipe|playbook)`
		owner   = `(?:(?:here(?:'s|’s| is| are)|this is|these are|remember)\s+)?(?:(?:my|our|the)\s+)?(?:(?:new|usual|standard)\s+)?`
		name    = `([^:,.?!\n]{2,80}?)`
		is      = `(?:\s+(?:is|are|goes)(?: now| always)?(?: as follows| like this| this)?\s*[:,]?|\s*:)\s*`
		end     = `(?:\s*[:,]|\s+[-–—]\s|\s+(?:(?:i|we|you)\s+(?:\w+\s+){0,2})?(first\b))\s*`
		order   = `(?:and\s+)?(?:then|next|after that|afterwards?|finally|lastly|last of all|second(?:ly)?|third(?:ly)?|fourth|fifth|followed by|once that(?:'s| is) done)`
	)
	re := regexp.MustCompile
	return &grammar{
		plain: []*regexp.Regexp{
			re(preface + owner + noun + `\s+(?:to|for|of|when)\s+` + name + is),
			re(preface + owner + `([^:,.?!\n]{2,60}?\s` + noun + `)` + is),
			re(preface + `(?:(?:here(?:'s|’s| is)|this is)\s+)?(?:how|the way)\s+(?:to|i|we|you)\s+` + name + is),
		},
		habit: []*regexp.Regexp{
			re(preface + `(?:in order )?to\s+` + name + end),
			re(preface + `(?:when(?:ever)?|(?:every|each) time|before)\s+(?:(?:i|we|you)\s+)?` + name + end),
			re(preface + `for\s+(?:an?|each|every)\s+` + name + end),
		},
		item:         re(`(?i)^\s*(?:[-*•]|(?:step\s*)?\d{1,2}[.):])\s+`),
		inlineNumber: re(`(?i)(?:^|\s)(?:step\s*\d{1,2}[.:,]?|\(?\d{1,2}[.)])\s+`),
		opener:       re(`(?i)^(?:` + order + `|first(?:ly)?|last|optionally|after|once|if needed)\b`),
		joint:        re(`(?i)\s*(?:->|→|=>|;)\s*|(?:,\s+|\s+and\s+)` + order + `\b[,:]?\s*|\s+(?:then|followed by)\s+`),
		comma:        re(`(?i),\s+(?:and\s+)?`),
		lead:         re(`(?i)^(?:(?:` + order + `|first(?:ly)?(?: of all)?|last,|start by|begin by|and|please|always|usually|just|i|we|you|should|must|need to|have to|to)(?:[,:]\s*|\s+))+`),
		optional:     re(`(?i)[,(]?\s*\b(?:optional(?:ly)?|if (?:needed|necessary|required|you like|you want))\b[,):]?`),
	}
})

// readRecipes finds the procedures that a text spells out: a heading that names
// a task, followed by two or more steps.
func readRecipes(s string) (recipes []recipe) {
	if !mayHoldRecipe(s) {
		return nil
	}
	for _, sentence := range text.Sentences(s) {
		rest := s[sentence.Start:min(len(s), sentence.Start+maxRecipeBytes)]
		if r, ok := recipeGrammar().read(rest); ok {
			if recipes = append(recipes, r); len(recipes) == maxRecipes {
				break
			}
		}
	}
	return recipes
}

// mayHoldRecipe spares most messages the grammar.
func mayHoldRecipe(s string) bool {
	for _, sign := range [...]string{":", "then ", "Then", "irst"} {
		if strings.Contains(s, sign) {
			return true
		}
	}
	return false
}

func (g *grammar) read(s string) (recipe, bool) {
	name, body, titled := g.heading(s)
	if name == "" {
		return recipe{}, false
	}
	r := recipe{Name: tidy(name, maxStepBytes)}
	for _, part := range g.split(body, titled) {
		step := memory.Step{Optional: g.optional.MatchString(part)}
		part = g.lead.ReplaceAllString(strings.TrimSpace(g.optional.ReplaceAllString(part, " ")), "")
		if strings.HasSuffix(part, "?") {
			return recipe{}, false
		}
		if step.Name = tidy(strings.TrimRight(part, " ,.;!"), maxStepBytes); step.Name != "" && len(r.Steps) < maxSteps {
			r.Steps = append(r.Steps, step)
		}
	}
	return r, len(r.Steps) >= 2 && !isPast(r.Steps[0].Name)
}

// heading returns the task that s opens with, and what follows. titled is true
// if the heading itself announces steps, which then need no words of order.
func (g *grammar) heading(s string) (name, body string, titled bool) {
	for _, re := range g.plain {
		if m := re.FindStringSubmatchIndex(s); m != nil && !asksForSteps(s[m[2]:m[3]]) {
			return s[m[2]:m[3]], s[m[1]:], strings.Contains(s[m[3]:m[1]], ":")
		}
	}
	for i, re := range g.habit {
		m := re.FindStringSubmatchIndex(s)
		if m == nil {
			continue
		}
		name, body = s[m[2]:m[3]], s[m[1]:]
		// "To be honest", "to my surprise" and "when I got home" name no task.
		if words := text.Words(name); len(words) == 0 || text.IsStopword(words[0]) && words[0] != "do" || isPast(name) {
			continue
		}
		return name, body, i == 0 && strings.Contains(s[m[3]:m[1]], ":")
	}
	return "", "", false
}

// asksForSteps tells "write a checklist: ..." from the title of one.
func asksForSteps(name string) bool {
	words := text.Words(name)
	return len(words) > 2 && oneOf(words[0], "what which is can could please write give explain describe summarize rewrite improve suggest") &&
		oneOf(words[len(words)-1], "steps process procedure workflow routine checklist runbook recipe playbook")
}

// isPast reports whether a phrase opens with a verb in the past tense, as a story does.
func isPast(phrase string) bool {
	words := text.Words(phrase)
	if len(words) == 0 {
		return false
	}
	word := words[0]
	if strings.HasSuffix(word, "ed") {
		return len(word) > 4 && !strings.HasSuffix(word, "eed") && !oneOf(word, "embed shred")
	}
	stem := text.Stem(word)
	return oneOf(word, "was were had did made took came gave drove wrote woke") || len(stem) > 1 && !strings.HasPrefix(word, stem[:len(stem)-1]) || word == "ran"
}

// split cuts the text after a heading into steps.
func (g *grammar) split(body string, titled bool) []string {
	if items := g.listItems(body); len(items) >= 2 {
		return items
	}
	body, _, _ = strings.Cut(body, "\n\n")
	if at := g.inlineNumber.FindStringIndex(body); at != nil && at[0] == 0 {
		items := g.inlineNumber.Split(body, -1)[1:]
		if last := items[len(items)-1]; len(text.Sentences(last)) > 1 {
			items[len(items)-1] = last[:text.Sentences(last)[0].End]
		}
		return items
	}
	// Prose goes on for as long as its sentences open with a word of order.
	var parts []string
	for i, sentence := range text.Sentences(body) {
		if i > 0 && !g.opener.MatchString(body[sentence.Start:sentence.End]) {
			break
		}
		parts = append(parts, g.joint.Split(body[sentence.Start:sentence.End], -1)...)
	}
	if len(parts) < 2 && !titled {
		return nil
	}
	var steps []string
	for _, part := range parts {
		steps = append(steps, g.splitAtCommas(part)...)
	}
	return steps
}

// splitAtCommas separates "run the tests, tag the commit" but not "add salt, oil and vinegar".
func (g *grammar) splitAtCommas(part string) []string {
	part = g.lead.ReplaceAllString(part, "")
	pieces := g.comma.Split(part, -1)
	for _, piece := range pieces {
		words := text.Words(g.lead.ReplaceAllString(piece, ""))
		if len(words) == 0 || text.IsStopword(words[0]) || len(words) > 1 && oneOf(words[1], "and or") {
			return []string{part}
		}
	}
	// Single words after a longer phrase are its objects.
	if len(pieces) > 1 && text.CountWords(pieces[0]) > 1 && text.CountWords(pieces[1]) == 1 && text.CountWords(pieces[len(pieces)-1]) <= 3 && len(pieces) > 2 {
		return []string{part}
	}
	return pieces
}

func (g *grammar) listItems(body string) (items []string) {
	for line := range strings.Lines(body) {
		if marker := g.item.FindString(line); marker != "" {
			items = append(items, line[len(marker):])
		} else if strings.TrimSpace(line) != "" && (len(items) == 0 || line[0] != ' ') {
			break
		}
	}
	return items
}
