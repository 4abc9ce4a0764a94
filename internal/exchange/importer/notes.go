package importer

import (
	"cmp"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// readMem0 reads one memory of a mem0 listing. A model wrote it, so it is a note.
func (f *file) readMem0(o object, shared memory.Message) error {
	f.recognize(formatMem0)
	m := memory.Message{
		ID: o.text("id"), User: o.text("userid", "user"), Session: o.text("runid", "sessionid"),
		Text: o.text("memory"), Origin: memory.OriginNote,
	}
	var err error
	if m.Time, err = f.timeOf("created_at", o.text("createdat", "timestamp", "updatedat")); err != nil {
		return err
	}
	if m.Tags, err = tagsOf(string(o.get("categories"))); err != nil {
		return err
	}
	if m.Metadata, err = metadataOf(string(o.get("metadata"))); err != nil {
		return err
	}
	// The ids become what they are when mem0's clients send them.
	m = inherit(m, shared)
	for _, kind := range []string{"agent", "app", "run"} {
		if name := o.text(kind + "id"); name != "" {
			if m.User = cmp.Or(m.User, kind+":"+name); kind != "run" {
				m.Tags = append(m.Tags, kind+":"+name)
			}
		}
	}
	if strings.TrimSpace(m.Text) == "" {
		f.skip(skipNoText, 1)
		return nil
	}
	return f.add(f.Place, m, Correct)
}

// readGraphItem reads an entity or a relation of the MCP reference memory
// server, and words each thing that it says as a note.
func (f *file) readGraphItem(o object) error {
	f.recognize(formatMCP)
	words := func(field string) string { return strings.TrimSpace(strings.ReplaceAll(o.text(field), "_", " ")) }
	subject := cmp.Or(words("name"), words("from"))
	if subject == "" {
		return valid.Errorf("name", "it is blank; an entity needs a name, and a relation a from")
	}
	var notes []string
	if relation := words("relationtype"); relation != "" {
		notes = append(notes, sentence(subject+" "+relation+" "+words("to")))
	} else if kind := words("entitytype"); kind != "" {
		article := " is a "
		if strings.ContainsAny(kind[:1], "aeioAEIO") {
			article = " is an "
		}
		notes = append(notes, sentence(subject+article+kind))
	}
	var observations []string
	if err := parse("observations", o.get("observations"), &observations); err != nil {
		return err
	}
	for _, observation := range observations {
		if strings.TrimSpace(observation) == "" {
			f.skip(skipNoText, 1)
		} else {
			notes = append(notes, subject+": "+observation)
		}
	}
	return each.Try(notes, func(note string) error {
		return f.addTurn(f.Place, memory.Message{Session: opening(subject, maxSessionName), Text: note, Origin: memory.OriginNote})
	})
}

func sentence(s string) string { return strings.TrimSuffix(s, ".") + "." }

// maxSessionName bounds the name of a session that is taken from a title.
const maxSessionName = 200
