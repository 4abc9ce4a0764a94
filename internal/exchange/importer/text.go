package importer

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

const byteOrderMark = "\uFEFF"

// decoded returns a text that begins with head as UTF-8, with lines that end in \n.
func decoded(r io.Reader, head []byte) io.Reader {
	begins := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	// Without a mark, UTF-16 shows by the zero halves of its first two characters.
	zeros := func(i int) bool {
		return len(head) >= 4 && head[i] == 0 && head[i+2] == 0 && head[1-i] != 0 && head[3-i] != 0
	}
	switch {
	case begins("\xff\xfe\x00\x00"), begins("\x00\x00\xfe\xff"):
		r = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewDecoder().Reader(r)
	case begins("\xff\xfe"), zeros(1):
		r = utf.UTF16(utf.LittleEndian, utf.UseBOM).NewDecoder().Reader(r)
	case begins("\xfe\xff"), zeros(0):
		r = utf.UTF16(utf.BigEndian, utf.UseBOM).NewDecoder().Reader(r)
	}
	return withNewlines(r)
}

// withNewlines turns \r\n, a lone \r and the \r\r\n of a double conversion into \n.
func withNewlines(r io.Reader) io.Reader {
	afterReturn := false
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		if !afterReturn && bytes.IndexByte(p[:n], '\r') < 0 {
			return n, err
		}
		kept := p[:0]
		for i, c := range p[:n] {
			switch {
			case c == '\r' && (!afterReturn || i+1 == n || p[i+1] != '\n'):
				kept = append(kept, '\n')
			case c != '\r' && (c != '\n' || !afterReturn):
				kept = append(kept, c)
			}
			afterReturn = c == '\r'
		}
		return len(kept), err
	})
}

var errBinary = unknown("it is not text, nor a zip, gzip or tar archive; save it as JSON, CSV or Markdown")

// A file is one text on its way to becoming records.
type file struct {
	*reading
	Place
	format string
	times  timeReader
	// repeats counts the messages that have each derived id.
	repeats Tally
	// folders holds the folder behind each name that [file.projectOf] gave.
	folders map[string]memory.Folder
	// chat and transcript hold messages that wait for a later one.
	chat       chat
	transcript transcript
	// At most one of these is set, by the line that shows the file to be that agent's.
	rollout *rollout
	gemini  *geminiChat
	cursor  *cursorChat
	// onDisk is zero unless the file is the source's own.
	onDisk diskFile
	// isPage is set for a page of remrag's own. Their edits apply together or not at all, so none is skipped.
	isPage bool
}

func (r *reading) readText(name string, text io.Reader) error {
	if err := r.broken[name]; err != nil {
		return err
	}
	buffered, head, err := peek(text)
	if err != nil {
		return err
	}
	for bytes.HasPrefix(head, []byte(byteOrderMark)) {
		head = head[len(byteOrderMark):]
		_, _ = buffered.Discard(len(byteOrderMark)) // it was peeked
	}
	f := &file{reading: r, Place: Place{File: name}, times: timeReader{zone: r.zone, order: r.order, given: r.order != ""}}
	if whole, _ := filepath.Abs(name); whole == r.onDisk.path { // an entry of an archive has a longer name
		f.onDisk = r.onDisk
	}
	if !f.times.given {
		f.times.order = r.orders[name]
	}
	err = f.read(buffered, string(head))
	r.orders[name] = f.times.order
	if err == nil {
		return f.times.finish()
	}
	stray, isUnknown := errors.AsType[unknownError](err)
	fault, isFault := errors.AsType[*memory.FieldError](err)
	switch {
	case isUnknown && f.format == "":
	case !f.isAlone() && !f.isPage && !r.settled && isFault && errors.Is(err, memory.ErrInvalid) && fault.Field != "user" && fault.Field != "archive":
		r.broken[name] = unknownError{f.Blame(err)}
		return r.broken[name]
	case isUnknown:
		err = stray.error // part of it was read, so it cannot be skipped
	}
	return f.Blame(err)
}

// isAlone reports whether the file is all of the source.
func (f *file) isAlone() bool { return !f.source.folder && f.File == f.source.name }

// checkText refuses a file that holds a NUL byte, and names the line if all else in its head is text.
func (f *file) checkText(head string) error {
	before, _, found := strings.Cut(head, "\x00")
	isControl := func(r rune) bool { return r < ' ' && r != 0 && r != '\n' && r != '\t' }
	switch {
	case strings.HasPrefix(head, "%PDF-"), found && (strings.ContainsFunc(head, isControl) || !strings.Contains(head, "\n")):
		return errBinary
	case found:
		f.Line = 1 + strings.Count(before, "\n")
		return unknown("it holds a NUL byte, which is no text; remove that, or save the file again as UTF-8")
	}
	return nil
}

func (f *file) read(text io.Reader, head string) error {
	ext := extension(f.File)
	named := func(endings ...string) bool { return slices.Contains(endings, ext) }
	isNotes := named(".md", ".markdown")
	switch err := f.checkText(head); {
	case err != nil:
		return err
	case strings.TrimSpace(head) == "" && len(head) < sniffBytes-len(byteOrderMark):
		return unknown("it is empty; check that it is the right file")
	case isAider(head):
		return f.readAider(text, head)
	case isCursorText(head):
		return f.readCursorText(text)
	case looksLikeJSON(head):
		return f.readJSON(text)
	}
	if table, found := findTable(head, named(".csv", ".tsv")); found && (!isNotes || table.line == 1) {
		return f.readCSV(text, table)
	}
	_, _, isDialogue := findDialogue(head)
	switch {
	case isNotes:
		return f.readMarkdown(text)
	case hasJSONLines(head) || named(".json", ".jsonl", ".ndjson") && (strings.Contains(head, `":`) || !looksLikeMarkdown(head)):
		return f.readJSON(text)
	case named(".csv", ".tsv"):
		return unknown("no row near its top is a header with a column for the text; add one, such as: time,role,text")
	case named(".txt"), (isDialogue || looksLikeMarkdown(head)) && (f.isAlone() || ext == ""):
		return f.readMarkdown(text)
	}
	return unknown("it is neither JSON, CSV with a header, nor Markdown; to import it as notes, name it .md")
}

// recognize notes the format of what is being read.
func (f *file) recognize(format string) {
	f.format = format
	f.formats = each.AppendNew(f.formats, format)
}

// add emits a message. One without an id gets one from its content, and from
// how often that has come before in the file.
func (f *file) add(at Place, m memory.Message, clash Clash) error {
	if m.ID == "" {
		when := ""
		if !m.Time.IsZero() {
			when = strconv.FormatInt(m.Time.UnixMicro(), 10)
		}
		base := ids.Derive("i", m.Session, string(cmp.Or(m.Role, memory.RoleUser)), m.Speaker, when, m.Project, m.Action, m.Text)
		m.ID, clash = Numbered(base, f.repeats.Next(m.User, base)), Keep
	}
	f.gave = true
	return at.Blame(f.emit(Record{Place: at, Message: m, Clash: clash, Folder: f.folders[m.Project]}))
}

// addTurn emits a message that another tool wrote, whose faults a person
// cannot mend: one without text is skipped, and one that is too long is split.
func (f *file) addTurn(at Place, m memory.Message) error {
	if strings.TrimSpace(m.Text) == "" {
		f.skip(skipNoText, 1)
		return nil
	}
	return each.Try(Split(m, f.maxText), func(part memory.Message) error { return f.add(at, part, Keep) })
}

// Split returns m as messages whose texts have at most limit bytes.
func Split(m memory.Message, limit int) (parts []memory.Message) {
	if len(m.Text) > limit {
		m.Text = redact.WithoutPrivate(m.Text, nil)
	}
	if len(m.Text) <= limit {
		return []memory.Message{m}
	}
	for rest := strings.TrimSpace(m.Text); rest != ""; {
		part := m
		part.Text = opening(rest, limit/2) // redaction may lengthen it
		if m.ID != "" && len(parts) > 0 {
			part.ID += "+" + strconv.Itoa(len(parts)+1)
		}
		parts, rest = append(parts, part), strings.TrimSpace(rest[len(part.Text):])
	}
	return parts
}

// Numbered returns the id of the message that comes after n others like it.
func Numbered(base string, n int) string {
	if n == 0 {
		return base
	}
	return base + "." + strconv.Itoa(n+1)
}

// opening returns the start of s, of at most limit bytes. It ends between
// paragraphs, lines or words if it can, so that redaction sees whole secrets.
func opening(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for _, gap := range []string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(s[:limit], gap); i > limit/2 || gap == " " && i > 0 {
			return s[:i]
		}
	}
	for limit > 1 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// utf8Of returns s, or else reads it as Windows-1252, in which spreadsheets
// save Western text. Long runs of high bytes mean some other code page.
func (f *file) utf8Of(s string) (string, error) {
	if utf8.ValidString(s) {
		return s, nil
	}
	run := 0
	for _, c := range []byte(s) {
		if run++; c < utf8.RuneSelf {
			run = 0
		}
		if run > 3 {
			return "", errEncoding
		}
	}
	f.warn("%s is not UTF-8, and was read as Windows-1252", Place{File: f.File})
	return charmap.Windows1252.NewDecoder().String(s)
}

var errEncoding = valid.Errorf("encoding", "it is neither UTF-8 nor UTF-16; save the file as UTF-8")

// A Tally keeps a number for each of millions of keys, in about 15 bytes each.
// It holds hashes of 64 bits in their place. The zero value is empty.
type Tally struct {
	seed    maphash.Seed
	buckets map[uint16][]tallyEntry
}

type tallyEntry struct {
	low   uint32
	value uint32
	high  uint16
}

// Slot returns the number of a user's key, which is 0 at first. It is valid until the next call.
func (t *Tally) Slot(user, key string) *uint32 {
	if t.buckets == nil {
		t.seed, t.buckets = maphash.MakeSeed(), map[uint16][]tallyEntry{}
	}
	sum := maphash.Comparable(t.seed, [2]string{user, key})
	number, entry := uint16(sum>>48), tallyEntry{high: uint16(sum >> 32), low: uint32(sum)}
	bucket := t.buckets[number]
	i := slices.IndexFunc(bucket, func(e tallyEntry) bool { return e.low == entry.low && e.high == entry.high })
	if i < 0 {
		if i = len(bucket); i == cap(bucket) {
			bucket = append(make([]tallyEntry, 0, i+i/4+1), bucket...) // append alone would double it
		}
		bucket = append(bucket, entry)
		t.buckets[number] = bucket
	}
	return &bucket[i].value
}

// Next counts a key, and returns how often it was counted before.
func (t *Tally) Next(user, key string) int {
	slot := t.Slot(user, key)
	*slot++
	return int(*slot - 1)
}
