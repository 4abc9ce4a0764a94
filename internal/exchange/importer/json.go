package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

const (
	// maxItem is the size limit of one line or conversation.
	maxItem = 64 << 20
	// maxWrapper is the size above which an object's list is streamed. Only
	// the fields before the list then apply to its items.
	maxWrapper = 8 << 20
	// maxDepth bounds how deep lists of messages may lie within each other.
	maxDepth = 8
)

// listNames are the fields, folded, under which tools put their list of items.
var listNames = []string{"messages", "conversations", "conversation", "results", "memories", "items", "data", "history", "entities", "relations"}

func looksLikeJSON(head string) bool {
	head = strings.TrimSpace(head)
	if rest, isList := strings.CutPrefix(head, "["); isList {
		// Notes may begin with a link, a box to tick or a date in brackets.
		rest = strings.TrimSpace(rest)
		return rest == "" || strings.ContainsAny(rest[:1], `{"`) || json.Valid([]byte(head)) ||
			rest[0] == '[' && looksLikeJSON(rest[:min(len(rest), 200)])
	}
	return head == "" || head[0] == '{'
}

// hasJSONLines reports whether most lines begin as objects, whatever the first one does.
func hasJSONLines(head string) bool {
	head = strings.TrimSpace(head)
	return 2*strings.Count(head, "\n{\"") > strings.Count(head, "\n")-strings.Count(head, "\n\n")
}

// An object is a JSON object whose values are not yet parsed.
type object map[string]json.RawMessage

// fold makes a field's name independent of case and separators.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" _-.\t\u00a0\u200b"+byteOrderMark, r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// get returns the value of the first of these folded names that is there and not null.
func (o object) get(names ...string) json.RawMessage {
	for _, name := range names {
		value, found := o[name]
		if !found {
			spelling := ""
			for key := range o {
				if len(key) >= len(name) && key > spelling && fold(key) == name {
					spelling, value = key, o[key]
				}
			}
		}
		if value != nil && string(value) != "null" {
			return value
		}
	}
	return nil
}

// text returns a field that is a string or a number, or else "".
func (o object) text(names ...string) string {
	s, _ := scalar(o.get(names...))
	return s
}

func scalar(raw json.RawMessage) (s string, ok bool) {
	switch {
	case len(raw) == 0 || string(raw) == "null":
		return "", true
	case raw[0] == '"' && bytes.IndexByte(raw, '\\') < 0:
		return string(raw[1 : len(raw)-1]), true
	case raw[0] == '"':
		err := json.Unmarshal(raw, &s)
		return s, err == nil
	case raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9':
		return string(raw), true
	}
	return "", false
}

func begins(raw json.RawMessage, c byte) bool { return len(raw) > 0 && raw[0] == c }

// parse reads a part of a valid value into v, and blames field if its shape is another.
func parse(field string, raw json.RawMessage, v any) error {
	if len(raw) == 0 {
		return nil
	}
	err := json.Unmarshal(raw, v)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return valid.Errorf(strings.TrimSuffix(field+"."+mismatch.Field, "."),
			"a JSON %s does not belong here; check that the file is as its tool wrote it", mismatch.Value)
	}
	return err
}

// readJSON reads any number of values: JSON Lines, one list, or an object around one.
func (f *file) readJSON(text io.Reader) error {
	s := &scanner{r: text, line: 1}
	for {
		_, err := s.peek()
		switch {
		case errors.Is(err, io.EOF):
			if f.format == "" {
				f.Line = 0
				return unknown("it holds no messages; check that it is the right file")
			}
			return errors.Join(f.endChat(), f.endGemini(), f.endActions())
		case err != nil:
			return err
		}
		if err := f.readValue(s, memory.Message{}, 0); err != nil {
			return err
		}
		s.accept(',')
	}
}

// readValue reads the next value. shared is what the objects around it say of its messages.
func (f *file) readValue(s *scanner, shared memory.Message, depth int) error {
	first, err := s.peek()
	f.Line = s.line
	switch {
	case err != nil:
		return cutShort(err)
	case depth > maxDepth:
		return unknown("its lists are nested too deeply to be messages")
	case first == '[':
		return f.readList(s, shared, depth+1)
	}
	raw, err := s.value(maxWrapper)
	if errors.Is(err, errLong) {
		return f.readLargeObject(s, raw, shared, depth)
	}
	if err != nil {
		return err
	}
	var o object
	if err := f.decode(raw, &o); err != nil {
		if !slices.Contains([]string{formatTranscript, formatCodex, formatGemini, formatCursor}, f.format) || depth > 0 ||
			!errors.Is(json.NewDecoder(bytes.NewReader(raw)).Decode(&o), io.ErrUnexpectedEOF) {
			return err
		}
		if _, end := s.peek(); !errors.Is(end, io.EOF) {
			return err
		}
		f.skip("line that is still being written", 1)
		return nil
	}
	if o == nil && depth > 0 {
		f.skip(skipNoText, 1)
		return nil
	}
	return f.readObject(o, raw, shared, depth)
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return valid.Errorf("json", "it is broken: the file ends too early; copy or export it again")
	}
	return err
}

// decode parses a value that begins on the current line.
func (f *file) decode(raw []byte, v any) error {
	if !utf8.Valid(raw) {
		return errEncoding
	}
	err := json.Unmarshal(raw, v)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// An object that lacks its end shows only where the next line begins.
		if before := raw[:max(0, syntax.Offset-1)]; !bytes.HasSuffix(before, []byte{'\n'}) || raw[len(before)] != '{' {
			f.Line += bytes.Count(bytes.TrimSpace(before), []byte{'\n'})
		}
		return valid.Errorf("json", "it is broken: %v; mend or remove that line", err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return unknown("a JSON %s is no message; want an object such as {\"user\": \"ana\", \"text\": \"…\"}", mismatch.Value)
	}
	return err
}

func (f *file) readList(s *scanner, shared memory.Message, depth int) error {
	if err := f.endChat(); err != nil {
		return err
	}
	for s.accept('['); !s.accept(']'); {
		if err := f.readValue(s, shared, depth); err != nil {
			return err
		}
		if err := f.between(s, ']'); err != nil {
			return err
		}
	}
	return f.endChat()
}

// between skips the comma after an item, which the last one need not have.
func (f *file) between(s *scanner, end byte) error {
	next, err := s.peek()
	if err != nil {
		return cutShort(err)
	}
	if next != end && !s.accept(',') {
		f.Line = s.line
		return valid.Errorf("json", "it is broken: want ',' or %q; mend that line", end)
	}
	return nil
}

// readLargeObject reads an object that begins with start, field by field.
func (f *file) readLargeObject(s *scanner, start []byte, shared memory.Message, depth int) error {
	at, o, room, streamed := f.Place, object{}, maxItem, false
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(start, new(struct{}))); !s.accept('{') || ok && syntax.Offset < int64(len(start)) {
		return f.decode(start, new(struct{}))
	}
	next := func(v any) error {
		if _, err := s.peek(); err != nil {
			return cutShort(err)
		}
		f.Line = s.line
		raw, err := s.value(room)
		if room -= len(raw); errors.Is(err, errLong) || room < 0 {
			return at.Blame(memory.Errorf(memory.ErrTooLarge, "json", "one item is over the limit of %d MB; split or remove it", maxItem>>20))
		}
		if err != nil {
			return err
		}
		return f.decode(raw, v)
	}
	for !s.accept('}') {
		var name string
		var value json.RawMessage
		err := next(&name)
		if err == nil && !s.accept(':') {
			err = valid.Errorf("json", "it is broken: want ':'; mend that line")
		}
		if first, _ := s.peek(); err == nil && first == '[' && slices.Contains(listNames, fold(name)) { // a failure comes again in next
			streamed = true
			err = f.readWrapped(s, o, shared, depth)
		} else if err == nil {
			err = next(&value)
			o[name] = value
		}
		if err == nil {
			err = f.between(s, '}')
		}
		if err != nil {
			return err
		}
	}
	if streamed {
		return nil
	}
	f.Place = at
	return f.readObject(o, nil, shared, depth)
}

// readObject recognizes an object by its fields. raw is its text, if at hand.
func (f *file) readObject(o object, raw []byte, shared memory.Message, depth int) error {
	switch {
	case begins(o[KindField], '"'):
		return f.readState(o)
	case begins(o["mapping"], '{'):
		return f.readChatGPT(o)
	case o["chat_messages"] != nil:
		return f.readClaude(o)
	case isGeminiHeader(o) && o["messages"] == nil:
		return f.beginGemini(o)
	case isGeminiHeader(o):
	case f.gemini != nil:
		return f.gemini.readLine(o)
	case isGeminiLog(o):
		return f.readGeminiLog(o)
	case f.isCodexLine(o):
		return f.readCodexLine(o)
	case f.isTranscriptLine(o):
		return f.readTranscriptLine(o)
	case f.isCursorLine(o):
		return f.beginCursor().readLine(o)
	case o["text"] != nil:
		return f.readMessage(o, shared)
	case o.get("entitytype", "relationtype") != nil:
		return f.readGraphItem(o)
	case begins(o.get("memory"), '"'), o["id"] != nil && (f.format == formatMem0 || string(o["memory"]) == "null"):
		return f.readMem0(o, shared)
	case isChatMessage(o):
		return f.readChatMessage(o, shared)
	}
	wrapper, line := false, f.Line
	for _, name := range listNames {
		list := o.get(name)
		if !begins(list, '[') {
			continue
		}
		wrapper = true
		s := &scanner{buf: list, err: io.EOF, line: line + bytes.Count(raw[:max(0, bytes.Index(raw, list))], []byte{'\n'})}
		if err := f.readWrapped(s, o, shared, depth); err != nil {
			return err
		}
	}
	switch {
	case wrapper:
		return nil
	case f.format == formatMessages || o.get("text") != nil || o["user"] != nil && len(o) == 1:
		return f.readMessage(o, shared)
	}
	names := slices.Sorted(maps.Keys(o))
	return unknown("this JSON shape is unknown: an object with the fields %s; a message needs \"text\", or \"role\" and \"content\"",
		fmt.Sprintf("%.30q", names[:min(len(names), 8)]))
}

// readWrapped reads a list whose items take their user, session and time from the object around it.
func (f *file) readWrapped(s *scanner, around object, shared memory.Message, depth int) error {
	if isGeminiHeader(around) {
		return cmp.Or(f.beginGemini(around), f.readList(s, shared, depth+1))
	}
	own := memory.Message{User: around.text("user", "userid"), Project: around.text("project"), Session: around.text("session", "sessionid", "conversationid", "threadid", "id")}
	var err error
	if own.Time, err = f.timeOf("time", around.text(timeNames...)); err != nil {
		return err
	}
	if err := f.readSystemPrompt(around, inherit(own, shared)); err != nil {
		return err
	}
	return f.readList(s, inherit(own, shared), depth+1)
}

// KindField is the field that marks a line of an export as other than a message.
const KindField = "remrag"

func (f *file) readState(o object) error {
	f.recognize(formatMessages)
	return f.emit(Record{Place: f.Place, Message: memory.Message{User: o.text("user")}, Kind: o.text(KindField), Data: o["data"]})
}
