// Package importer reads files of memories, which it recognizes by content:
// remrag's own, other tools' exports, CSV and Markdown. It streams them as
// records, and knows nothing of the store.
package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// The names of the formats.
const (
	formatMessages   = "messages"
	formatChatGPT    = "chatgpt"
	formatClaude     = "claude"
	formatTranscript = "claude-code"
	formatCodex      = "codex"
	formatGemini     = "gemini-cli"
	formatCursor     = "cursor"
	formatAider      = "aider"
	formatDialogue   = "markdown-chat"
	formatADR        = "adr"
	formatChat       = "chat-messages"
	formatMem0       = "mem0"
	formatMCP        = "mcp-memory"
	formatCSV        = "csv"
	formatMarkdown   = "markdown"
)

// The reasons for skipping that several formats share.
const (
	skipNoText = "message without text"
	skipBranch = "message on an abandoned branch"
	skipHidden = "hidden message"
)

// A Clash says what it means when a message's id is stored with another text.
type Clash int

// The meanings of a clash.
const (
	// Refuse is for an id that the file's author chose: one of the two is a mistake.
	Refuse Clash = iota
	// Keep is for a turn that cannot have changed, but may have been rendered otherwise.
	Keep
	// Correct is for a memory that its source lets people edit.
	Correct
)

// A Place is where in the input something stands.
type Place struct {
	File string // blank for a stream
	Line int    // 0 for the whole file
}

func (p Place) String() string {
	switch {
	case p.Line == 0 && p.File == "":
		return "input"
	case p.Line == 0:
		return p.File
	case p.File == "":
		return fmt.Sprintf("line %d", p.Line)
	}
	return fmt.Sprintf("%s, line %d", p.File, p.Line)
}

type placedError struct {
	place Place
	err   error
}

func (e *placedError) Error() string { return e.place.String() + ": " + e.err.Error() }
func (e *placedError) Unwrap() error { return e.err }

// Blame puts p before an error that names no place yet.
func (p Place) Blame(err error) error {
	if _, placed := errors.AsType[*placedError](err); placed || err == nil {
		return err
	}
	return &placedError{p, err}
}

// A Record is a message, or else some other state from an export of remrag's.
type Record struct {
	Place
	// Message always has an id. Its user is blank if the file names none, and
	// is all that other state has.
	Message memory.Message
	Clash   Clash
	// Folder is where the message was said, if the file tells. It decides the project.
	Folder memory.Folder
	// Kind is blank for a message. Otherwise it says what Data holds.
	Kind string
	Data json.RawMessage
}

// Options say how to read what a file leaves open.
type Options struct {
	// Zone and DateOrder are as in [memory.Import].
	Zone, DateOrder string
	// Project is as in [memory.Import]. If given, none is guessed from where a file lies.
	Project string
	// MaxText is the size at which another tool's message is split into several.
	MaxText int
	// Foreign is as in [memory.Import].
	Foreign bool
}

// A Summary says what one reading met beside the records.
type Summary struct {
	Formats  []string
	Skipped  map[string]int
	Warnings []string
	// Again is set if a file among others failed after it gave records. The next reading leaves it out.
	Again bool
}

// A Reader reads one source, as often as needed.
type Reader struct {
	source  *Source
	maxText int
	foreign bool
	// looked holds the folders that have been looked at.
	looked map[whereabouts]memory.Folder
	zone   *time.Location
	order  dateOrder
	// orders holds what each file's dates showed in an earlier reading.
	orders map[string]dateOrder
	// broken holds why each file failed in an earlier reading. Once a reading has found no more, it is settled.
	broken  map[string]error
	settled bool
	project string
	// guessed holds the folders that were only guessed at.
	guessed map[string]bool
}

// NewReader checks the options, and returns a reader of source.
func NewReader(source *Source, o Options) (*Reader, error) {
	zone, err := parseZone(o.Zone)
	if err != nil {
		return nil, err
	}
	order := dateOrder(strings.ToLower(o.DateOrder))
	if order != "" && order != dayFirst && order != monthFirst {
		return nil, valid.Errorf("date_order", "%.20q is unknown; use dmy or mdy", o.DateOrder)
	}
	return &Reader{
		source: source, maxText: o.MaxText, foreign: o.Foreign, looked: map[whereabouts]memory.Folder{}, zone: zone, order: order,
		orders: map[string]dateOrder{}, broken: map[string]error{}, project: o.Project, guessed: map[string]bool{},
	}, nil
}

// Read calls emit with every record in turn, and progress with the bytes read.
// A late date can settle how the earlier ones read, so the first reading is
// only good for checking: times and derived ids are final from the second on.
func (r *Reader) Read(ctx context.Context, progress func(done, total int64), emit func(Record) error) (Summary, error) {
	run := &reading{Reader: r, ctx: ctx, emit: emit, skipped: map[string]int{}, ignored: map[string]bool{}}
	known := len(r.broken)
	err := run.readSource(progress)
	r.settled = len(r.broken) == known
	if len(run.ignored) > 0 {
		run.warn("ignored these fields, which a message does not have: %s", strings.Join(slices.Sorted(maps.Keys(run.ignored)), ", "))
	}
	return Summary{Formats: run.formats, Skipped: run.skipped, Warnings: run.warnings, Again: !r.settled}, err
}

// A reading is one pass over a source.
type reading struct {
	*Reader
	ctx  context.Context
	emit func(Record) error

	formats  []string
	skipped  map[string]int
	ignored  map[string]bool
	warnings []string
	// stray is why the first file that was skipped could not be read.
	stray error
	// room is how many more bytes the current archive may expand to.
	room int64
	// onDisk is the file of the source that is being read.
	onDisk diskFile
	// gave says that some message was found.
	gave bool
}

// maxNotes bounds the warnings, and the names in one.
const maxNotes = 20

func (r *reading) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); len(r.warnings) < maxNotes && !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

func (r *reading) ignore(field string) {
	if len(r.ignored) < maxNotes {
		r.ignored[fmt.Sprintf("%.40q", field)] = true
	}
}

func (r *reading) skip(reason string, n int) {
	if n > 0 {
		r.skipped[reason] += n
	}
}

// An unknownError says that a file is in no format that we read. Among other
// files, such a one is skipped.
type unknownError struct{ error }

func (e unknownError) Unwrap() error { return e.error }

func unknown(format string, args ...any) error {
	return unknownError{valid.Errorf("format", format, args...)}
}
