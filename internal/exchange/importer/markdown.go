package importer

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

var (
	headingLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^ {0,3}(#{1,6})(?:\s+(.*?))??(?:\s+#+)?\s*$`) })
	itemLine    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*(?:[-*+•]|\d{1,3}[.)])(?:\s+(.*))?$`) })
)

// ListItem returns the text of a line that begins an item of a Markdown list.
func ListItem(line string) (text string, ok bool) {
	match := itemLine().FindStringSubmatch(line)
	if match == nil {
		return "", false
	}
	return strings.TrimSpace(match[1]), true
}

func looksLikeMarkdown(head string) bool {
	for line := range strings.SplitSeq(head, "\n") {
		if _, isItem := ListItem(line); isItem || headingLine().MatchString(line) {
			return true
		}
	}
	return strings.HasPrefix(head, "---\n")
}

// notes is a Markdown file that is being read. Each paragraph and each item of
// a list is a message.
type notes struct {
	*file
	shared memory.Message
	// heading is the last one. The first note below it repeats it, so that it can be found.
	heading    string
	headingNew bool
	// dates holds the date that the heading of each level gives.
	dates [7]time.Time
	// record is set if it is an ADR. options is then the level of the heading of those that were only considered, or 0.
	record  *decisionRecord
	options int
	// instructs is set if it is a file of instructions for agents.
	instructs bool

	lines []string
	start Place
	size  int
	fence string // the mark that ends the open block of code or comment
}

// PageKind is the kind of a record that holds a page of a Markdown export, as a [Page].
const PageKind = "page"

// A Page is a Markdown file that remrag wrote, and a person may have edited.
type Page struct {
	// Front is its front matter.
	Front map[string]string
	// Lines are those after that. The first has the record's line number.
	Lines []string
}

func (f *file) readMarkdown(text io.Reader) error {
	buffered := bufio.NewReaderSize(text, sniffBytes)
	front, err := f.readFrontMatter(buffered)
	if err != nil {
		return err
	}
	if f.isPage = front[KindField] != ""; f.isPage {
		f.recognize(formatMarkdown)
		return f.readPage(buffered, front)
	}
	n := &notes{file: f, shared: memory.Message{User: front["user"], Project: front["project"], Session: opening(front["title"], maxSessionName)}}
	if n.shared.Tags, err = tagsOf(front["tags"]); err != nil {
		return err
	}
	head, _ := buffered.Peek(sniffBytes) // a failure comes again in eachLine
	record, isRecord := findDecisionRecord(string(head), front)
	if !isRecord {
		record.date = cmp.Or(front["date"], front["created"])
	}
	if n.dates[0], err = f.timeOf("date", record.date); err != nil {
		return err
	}
	if n.dates[0].IsZero() {
		n.dates[0] = f.times.dateIn(n.title())
	}
	person, assistant, isDialogue := findDialogue(string(head))
	format := formatMarkdown
	switch {
	case f.asAgentNote(&n.shared):
	case instructions().MatchString(f.fullName()):
		n.instructs = true
	case isRecord:
		format, n.record = formatADR, &record
	case isDialogue:
		n.shared.Time = n.dates[0]
		return f.readDialogue(buffered, n.shared, person, assistant)
	}
	if f.recognize(format); n.shared.Project == "" && (n.instructs || n.record != nil) {
		n.shared.Project = f.projectOf(whereabouts{dir: f.repository()})
	}
	if err := f.eachLine(buffered, n.readLine); err != nil {
		return err
	}
	return n.endSection()
}

// title returns the file's name without its ending.
func (f *file) title() string {
	base := path.Base(filepath.ToSlash(cmp.Or(f.File, "notes")))
	return strings.ToValidUTF8(strings.TrimSuffix(base, path.Ext(base)), "")
}

func (f *file) eachLine(text io.Reader, fn func(string) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRow)
	var curtain redact.Curtain
	hidden := redact.Counts{}
	defer func() { f.skip("private passage", hidden[redact.Private]) }()
	for lines.Scan() {
		f.Line++
		line, err := f.utf8Of(lines.Text())
		if err == nil {
			err = fn(strings.TrimRight(curtain.Strip(line, hidden), "\x1a"))
		}
		if err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		f.Line++
		return memory.Errorf(memory.ErrTooLarge, "text", "the line is over the limit of %d MB; split it", maxRow>>20)
	}
	return lines.Err()
}

// readFrontMatter reads the plain fields and lists of a block of YAML at the top.
func (f *file) readFrontMatter(text *bufio.Reader) (map[string]string, error) {
	head, err := text.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	front, last, size, opened := map[string]string{}, "", 0, false
	for line := range strings.Lines(string(head)) {
		size += len(line)
		name, value, isField := strings.Cut(line, ":")
		item, isItem := ListItem(strings.TrimRight(line, "\n"))
		switch mark := strings.TrimSpace(line); {
		case mark == "":
		case mark == "---" && !opened:
			opened = true
		case opened && mark[0] == '#':
		case mark == "---" && len(front) == 0:
			return nil, nil // they were rules around a heading
		case mark == "---":
			f.Line = strings.Count(string(head[:size]), "\n")
			_, err := text.Discard(size)
			return front, err
		case opened && last != "" && (isItem || line[0] == ' '):
			front[last] += "," + item
		case opened && isField:
			last, value = fold(name), strings.TrimSpace(value)
			if json.Unmarshal([]byte(value), &value) != nil {
				value = strings.Trim(value, `"'`)
			}
			if front[last], err = f.utf8Of(value); err != nil {
				return nil, err
			}
		default:
			return nil, nil // the dashes were a rule
		}
	}
	return nil, nil
}

func (f *file) readPage(text io.Reader, front map[string]string) error {
	at, page, size := Place{File: f.File, Line: f.Line + 1}, Page{Front: front}, 0
	err := f.eachLine(text, func(line string) error {
		if size += len(line); size > maxItem {
			return memory.Errorf(memory.ErrTooLarge, "text", "the page is over the limit of %d MB; split it", maxItem>>20)
		}
		page.Lines = append(page.Lines, strings.TrimRight(line, " \t"))
		return nil
	})
	if err != nil {
		return err
	}
	data, err := json.Marshal(page)
	if err != nil {
		return err
	}
	return at.Blame(f.emit(Record{Place: at, Message: memory.Message{User: front["user"]}, Kind: PageKind, Data: data}))
}

func (n *notes) readLine(line string) (err error) {
	line = strings.TrimRight(line, " \t")
	trimmed := strings.TrimSpace(line)
	item, isItem := ListItem(line)
	heading := headingLine().FindStringSubmatch(line)
	switch {
	case n.fence == "-->" || n.fence == "" && strings.HasPrefix(trimmed, "<!--"):
		if n.fence = "-->"; strings.Contains(line, n.fence) {
			n.fence = ""
			n.skip("comment", 1)
		}
		return nil
	case n.fence != "":
		if strings.HasPrefix(trimmed, n.fence) {
			n.fence = ""
		}
	case (strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~")) && strings.Count(trimmed, trimmed[:3]) == 1:
		n.fence = trimmed[:3]
	case heading != nil:
		return n.beginSection(len(heading[1]), heading[2])
	case n.record != nil && (recordField().MatchString(line) || recordHeading().MatchString(n.heading)):
		return n.endNote()
	case len(n.lines) == 1 && len(trimmed) > 2 && strings.Trim(trimmed, "=") == "":
		title := n.lines[0]
		n.lines = nil
		return n.beginSection(1, title)
	case strings.Trim(trimmed, "-*_ ") == "":
		return n.endNote()
	case isItem:
		err, line = n.endNote(), item
	case len(n.lines) > 0 && !strings.HasPrefix(trimmed, "|") && !strings.ContainsAny(n.lines[len(n.lines)-1], "`~|"):
		// A paragraph's lines are joined, as they are when it is shown.
		n.lines[len(n.lines)-1] += " " + trimmed
		return n.grown(trimmed)
	default:
		line = trimmed
	}
	if len(n.lines) == 0 {
		n.start = n.Place
	}
	n.lines = append(n.lines, line)
	return cmp.Or(err, n.grown(line))
}

// maxNote is the size from which a paragraph or a block of code goes on in a new note.
const maxNote = 16 << 10

func (n *notes) grown(line string) error {
	if n.size += len(line) + 1; n.size > maxNote {
		return n.endNote()
	}
	return nil
}

func (n *notes) beginSection(level int, heading string) error {
	if err := n.endSection(); err != nil {
		return err
	}
	n.heading, n.headingNew = opening(heading, maxToolText), heading != ""
	n.shared.Session = cmp.Or(n.shared.Session, opening(heading, maxSessionName))
	if level <= n.options || n.options == 0 {
		if n.options = 0; n.record != nil && level > 1 && optionHeading().MatchString(heading) {
			n.options = level
		}
	}
	clear(n.dates[level:])
	n.dates[level] = n.times.dateIn(heading)
	return nil
}

// endSection keeps a heading with nothing below it, if it says something by itself.
func (n *notes) endSection() error {
	if err := n.endNote(); err != nil || !n.headingNew || isFragment(n.heading) || n.record != nil && recordHeading().MatchString(n.heading) {
		return err
	}
	n.lines, n.start, n.heading, n.headingNew = []string{n.heading}, n.Place, "", false
	return n.endNote()
}

// isFragment reports whether a note means little without its heading, as an item of a shopping list does.
func isFragment(text string) bool {
	words := strings.Fields(text)
	return len(words) <= 3 && !strings.ContainsAny(text, ".!?。") && len(text) < 40 && (len(words) == 0 || words[0] != "I")
}

func (n *notes) endNote() error {
	text := strings.TrimSpace(strings.Join(n.lines, "\n"))
	n.lines, n.size = nil, 0
	if text == "" {
		return nil
	}
	n.shared.Session = cmp.Or(n.shared.Session, opening(n.title(), maxSessionName))
	m := n.shared
	for _, date := range n.dates {
		if !date.IsZero() {
			m.Time = date
		}
	}
	// The id leaves out the file's name and the note's position, so that both may change.
	base := ids.Derive("i", m.Project, m.Time.Format(time.DateOnly), n.heading, text)
	if n.record != nil {
		base = ids.Derive("i", m.Project, m.Session, n.heading, text) // its date may be that of its last change
	}
	m.ID, m.Text = Numbered(base, n.repeats.Next("", base)), text
	if n.record != nil {
		return n.addRecordNote(m)
	}
	standing := claims.Dated
	if m.Time.IsZero() {
		if standing = claims.Undated; m.Origin != "" {
			m.Time = n.onDisk.modified
		}
	}
	if n.instructs {
		standing = claims.Instructions
	}
	m.Text, m.Metadata = n.underHeading(text), map[string]any{claims.DocumentKey: string(standing)}
	return n.addTurn(n.start, m)
}

// underHeading returns the next note's text, with its heading if it is the first or means little without.
func (n *notes) underHeading(text string) string {
	isFirst := n.headingNew
	switch n.headingNew = false; {
	case n.heading == "":
	case isFragment(text):
		return n.heading + ": " + text
	case isFirst:
		return n.heading + "\n\n" + text
	}
	return text
}
