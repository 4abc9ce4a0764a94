package importer

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// A fence is the mark that ends the open block of code, if there is one.
type fence string

// holds takes the next line, and reports whether it belongs to a block of code.
func (f *fence) holds(line string) bool {
	switch line = strings.TrimSpace(line); {
	case *f != "":
		if strings.HasPrefix(line, string(*f)) {
			*f = ""
		}
	case (strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~")) && !strings.Contains(strings.TrimLeft(line, line[:1]), line[:3]):
		*f = fence(line[:len(line)-len(strings.TrimLeft(line, line[:1]))])
	default:
		return false
	}
	return true
}

// A label names who speaks next, as "**You:**" or "## Claude (2 March 2026)" does.
type label struct {
	// style is the markup before the name.
	style, name string
	role        memory.Role // blank for a person's name
	when, rest  string
}

var (
	labelLine = pattern(`^(?P<style>[#>*_ ]*)(?:\[(?P<when>[^\]]+)\][*_ ]*)?[\p{So}\p{Sk}\p{Mn}\x{200d} ]*(?P<name>\pL[\pL\d.-]*(?: \pL[\pL\d.-]*)??)(?: said)?` +
		`[*_ ]*?(?: ?[(\[](?P<when>[^)\]]*)[)\]])?[*_]*(?:(?P<colon>:)[*_]*(?: +(?:[*_]?[(\[](?P<when>[^)\]]*\d:\d\d[^)\]]*)[)\]][*_]?)?(?P<rest>.*))?| +[-–—·|@] +(?P<when>.*\d.*))?$`)
	assistantName = pattern(`^(?:response|agent|claude|gemini|bard|cursor|codex|(?:github)?copilot|deepseek|grok|perplexity|(?:chat)?gpt\d\w*)$`)
)

// plainSpaces undoes the no-break spaces of text that was copied from a web page.
func plainSpaces(line string) string { return strings.ReplaceAll(line, "\u00a0", " ") }

func labelOf(line string) (l label, ok bool) {
	match := labelLine().FindStringSubmatch(strings.TrimRight(plainSpaces(line), " \t"))
	parts := map[string]string{}
	for i, part := range match {
		parts[labelLine().SubexpNames()[i]] += part
	}
	l = label{style: strings.TrimSpace(parts["style"]), name: parts["name"], when: parts["when"], rest: parts["rest"]}
	l.name = strings.TrimSuffix(l.name, " said")
	if role, known := roleOf(l.name); known {
		l.role = role
	} else if slices.Contains([]string{"you", "me", "prompt"}, fold(l.name)) {
		l.role = memory.RoleUser
	} else if assistantName().MatchString(fold(l.name)) {
		l.role = memory.RoleAssistant
	}
	return l, match != nil && l.style+parts["colon"] != ""
}

// maxPreamble is how many lines of text may stand above a saved chat. Notes that quote one have more.
const maxPreamble = 10

// findDialogue returns the labels of the two who speak, if head begins as a chat between a person and an assistant.
func findDialogue(head string) (person, assistant label, found bool) {
	var code fence
	var named label
	above := 0
	for line := range strings.SplitSeq(head, "\n") {
		if strings.Trim(line, " \t-*_") == "" || code.holds(line) {
			continue
		}
		l, ok := labelOf(line)
		// Notes may have one section or field on a model or an agent, and a chat may have its assistant's name for a title.
		isTopic := slices.Contains([]string{"model", "agent"}, fold(l.name)) && l.when == "" && strings.Count(head, l.name) == 1 ||
			person.name == "" && (l.style == "#" || fold(l.name) == "model")
		switch {
		case ok && l.role == memory.RoleUser && person.name == "" && !strings.Contains(l.rest, "@"): // an export's header has the user's address
			person = l
		case ok && l.role == memory.RoleAssistant && assistant.name == "" && !isTopic:
			if assistant = l; person.name == "" && named.style == l.style && strings.Count(head, named.name) > 1 {
				person = named
			}
		case ok && l.role == "" && assistant.name == "" && timeIn(l.rest) == "":
			named = l
		}
		if person.name != "" && assistant.name != "" {
			return person, assistant, true
		}
		if person.name == "" {
			if above++; above > maxPreamble {
				break
			}
		}
	}
	return person, assistant, false
}

// A dialogue is a chat that was saved as Markdown or copied from the screen.
type dialogue struct {
	*file
	person, assistant label
	shared            memory.Message
	topic             string
	code              fence

	// turn is being read, since start.
	turn  memory.Message
	start Place
	lines []string
}

func (f *file) readDialogue(text io.Reader, shared memory.Message, person, assistant label) error {
	f.recognize(formatDialogue)
	d := &dialogue{file: f, person: person, assistant: assistant, shared: shared, topic: shared.Session}
	d.shared.Session = ""
	return cmp.Or(f.eachLine(text, d.readLine), d.endTurn())
}

var headerLine = pattern(`^(?:[*_]*Exported on |[-*_> ]*\pL[\pL ]*[*_]*:|<!--)`)

func (d *dialogue) readLine(line string) error {
	if d.code.holds(line) {
		d.lines = append(d.lines, line)
		return nil
	}
	l, isLabel := labelOf(line)
	isLabel = isLabel && (l.style == d.person.style || l.style == d.assistant.style) && (l.role != "" || l.name == d.person.name)
	heading, isBlank := headingLine().FindStringSubmatch(plainSpaces(line)), strings.TrimSpace(strings.Join(d.lines[:min(len(d.lines), 4)], "")) == ""
	switch above := d.turn.Role == ""; {
	case isLabel && (!above || l.style == d.person.style && l.name == d.person.name && l.rest == d.person.rest || l == d.assistant):
		return d.beginTurn(l)
	case above && (heading != nil || headerLine().MatchString(plainSpaces(line))):
		if heading != nil {
			d.topic = cmp.Or(d.topic, opening(heading[2], maxSessionName))
		}
		if d.skip(skipNoMessage, 1); d.shared.Time.IsZero() {
			return d.advance(timeWithin(plainSpaces(line)))
		}
	case timeIn(line) != "" && (isBlank || heading != nil):
		// A time right below a label is that turn's, and a heading's is that of the turns after it.
		err := d.advance(timeIn(line))
		if isBlank {
			d.turn.Time = d.shared.Time
		}
		return err
	case !isBlank || strings.TrimSpace(line) != "":
		d.lines = append(d.lines, line)
	}
	return nil
}

// advance moves on to a time, or to a time of the same day, unless that is blank.
func (d *dialogue) advance(when string) error {
	if when != "" && isClockAlone(when) && !d.shared.Time.IsZero() {
		when = d.shared.Time.Format(time.DateOnly) + " " + when
	}
	said, err := d.timeOf("time", timeIn(when))
	if !said.IsZero() {
		d.shared.Time = said
	}
	return err
}

func (d *dialogue) beginTurn(l label) error {
	err := cmp.Or(d.endTurn(), d.advance(l.when))
	if d.shared.Time.IsZero() {
		d.shared.Time = d.onDisk.modified
	}
	d.turn, d.start, d.lines = d.shared, d.Place, []string{l.rest}
	if d.turn.Role = l.role; l.role == "" {
		d.turn.Role, d.turn.Speaker = memory.RoleUser, l.name
	}
	return err
}

var closingRule = pattern(`(?:\n\s*(?:---+|\*\*\*+|___+))+\s*$|^---+$`)

func (d *dialogue) endTurn() error {
	m := d.turn
	m.Text = chatGPTText(strings.TrimSpace(closingRule().ReplaceAllString(strings.TrimSpace(strings.Join(d.lines, "\n")), "")))
	if d.lines = nil; m.Role == "" {
		if m.Text == "" {
			return nil
		}
		// Nobody is named for the text above the first label.
		m, d.start = inherit(memory.Message{Role: memory.RoleSystem, Text: m.Text, Tags: d.shared.Tags}, d.shared), d.Place
	}
	d.shared.Session = cmp.Or(d.shared.Session, ids.Derive("chat", d.topic, m.Text))
	if m.Session = d.shared.Session; d.topic != "" {
		m.Metadata = map[string]any{"title": d.topic}
	}
	// The id leaves out the time, which may be the file's.
	base := ids.Derive("i", m.Session, string(m.Role), m.Text)
	if m.ID = Numbered(base, d.repeats.Next("", base)); !d.shared.Time.IsZero() {
		d.shared.Time = d.shared.Time.Add(time.Microsecond) // it keeps the turns in order
	}
	return d.addTurn(d.start, m)
}
