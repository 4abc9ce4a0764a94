package exchange

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/exchange/spool"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/working"
)

const (
	// exportPage is how many messages are read at a time.
	exportPage = 100
	// stateLineBytes is the size from which a list of state goes on in a new line.
	stateLineBytes = 64 << 10
	// exportInMemory is how much of an export waits for its reader without a temporary file.
	exportInMemory = 4 << 20
)

// Export writes all that is stored of a user as JSON Lines, from one snapshot.
// It has let go of that before it writes to w, which may be slow.
func (s *Store) Export(ctx context.Context, w io.Writer, name string) error {
	spooled := &spool.Buffer{InMemory: exportInMemory}
	defer spooled.Close()
	switch err := s.export(ctx, spooled, name, ""); {
	case errors.Is(err, spool.ErrNoRoom): // memories must be able to leave a full disk
		return s.export(ctx, w, name, "")
	case err != nil:
		return err
	}
	_, err := io.Copy(w, spooled.Reader())
	return err
}

// Copy returns an export of one user whose ids are free for another to import.
func (s *Store) Copy(ctx context.Context, from, to string) (*importer.Source, error) {
	return importer.FromWriter(func(w io.Writer) error { return s.export(ctx, w, from, to) })
}

// export makes a copy for the user named to, unless that is blank.
func (s *Store) export(ctx context.Context, w io.Writer, from, to string) error {
	owner, _, err := s.lookup(ctx, from)
	if err != nil {
		return err
	}
	// Working memory may be on a server, which no snapshot waits for.
	sessions, err := s.Sessions.Live(ctx, owner.ID)
	if err != nil {
		return err
	}
	return s.DB.ReadLong(ctx, func(tx *sqldb.Tx) (err error) {
		x := &exporting{Store: s, ctx: ctx, tx: tx}
		if x.user, err = journal.Lookup(tx, s.Tenant, from); err == nil && to != "" {
			if x.user.ID == 0 {
				return memory.Errorf(memory.ErrNotFound, "user", "%q has no memories; check the name", from)
			}
			x.into, err = journal.Lookup(tx, s.Tenant, to)
		}
		if err != nil {
			return err
		}
		if x.user.ID == owner.ID { // or else they were forgotten meanwhile
			x.sessions = sessions
		}
		return x.write(w)
	})
}

// An exporting is one export under way.
type exporting struct {
	*Store
	ctx      context.Context
	tx       *sqldb.Tx
	user     journal.User
	sessions map[string]working.State
	// into is the user whom the export is made for, if it is a copy.
	into journal.User
	out  *bufio.Writer
	// ids holds the id that each message was written with.
	ids map[memory.Key]string
	// The rest is gathered while the messages are written.
	archivedBytes map[memory.Key]int
	arrivals      []arrival
	corrected     []memory.Key
}

func (x *exporting) write(w io.Writer) error {
	x.out, x.ids, x.archivedBytes = bufio.NewWriterSize(w, stateLineBytes), map[memory.Key]string{}, map[memory.Key]int{}
	if err := x.writeMessages(); err != nil {
		return err
	}
	if err := each.Try(sections(), func(s section) error { return s.export(x) }); err != nil {
		return err
	}
	return x.out.Flush()
}

func (x *exporting) writeMessages() error {
	for key := memory.Key(0); ; {
		episodes, err := episodic.After(x.tx, x.user, key, exportPage)
		if err != nil || len(episodes) == 0 {
			return err
		}
		if err := x.ctx.Err(); err != nil {
			return err
		}
		for _, episode := range episodes {
			key = episode.Key
			if episode.ID, err = x.freeID(episode); err != nil {
				return err
			}
			if err := wire.NewEncoder(x.out).Encode(episode.Message); err != nil {
				return err
			}
			x.note(episode)
			x.Progress("exporting", int64(key), int64(x.user.LastKey))
		}
	}
}

// freeID returns an id that does not stand for another message where the export is going.
func (x *exporting) freeID(episode memory.Episode) (string, error) {
	m := episode.Message
	for x.into.ID != 0 {
		other, err := episodic.Find(x.tx, x.into, m.ID)
		if errors.Is(err, memory.ErrNotFound) {
			break
		}
		if err == nil {
			_, err = episodic.Known(x.tx, x.into, m)
		}
		if err != nil && !errors.Is(err, memory.ErrConflict) {
			return "", err
		}
		if err == nil && other.Time.Equal(m.Time) {
			break
		}
		m.ID = x.user.Name + "/" + m.ID
	}
	return m.ID, nil
}

func (x *exporting) note(episode memory.Episode) {
	x.ids[episode.Key] = episode.ID
	if episode.Archived {
		x.archivedBytes[episode.Key] = len(episode.Text)
	}
	if episode.Version > 1 {
		x.corrected = append(x.corrected, episode.Key)
	}
	if n := len(x.arrivals); n == 0 || !x.arrivals[n-1].Time.Equal(episode.Stored) || len(x.arrivals[n-1].Messages) == importBatch {
		x.arrivals = append(x.arrivals, arrival{Time: episode.Stored})
	}
	last := &x.arrivals[len(x.arrivals)-1]
	last.Messages = append(last.Messages, episode.ID)
}

// written returns the id that a message was written with, given the one that it has here.
func (x *exporting) written(id string) (string, error) {
	if id == "" {
		return "", nil
	}
	key, err := episodic.Identify(x.tx, x.user, id)
	return x.ids[key], err
}

// writeState writes items as lines of one kind. No such line has a text or an
// id of its own, so a reader who wants only messages can tell them apart.
func writeState[T any](x *exporting, kind string, items []T) error {
	line := struct {
		Kind string            `json:"remrag"`
		User string            `json:"user"`
		Data []json.RawMessage `json:"data"`
	}{Kind: kind, User: x.user.Name}
	size := 0
	for i, item := range items {
		var b bytes.Buffer
		if err := wire.NewEncoder(&b).Encode(item); err != nil {
			return err
		}
		if line.Data, size = append(line.Data, b.Bytes()), size+b.Len(); size < stateLineBytes && i < len(items)-1 {
			continue
		}
		if err := wire.NewEncoder(x.out).Encode(line); err != nil {
			return err
		}
		line.Data, size = nil, 0
	}
	return nil
}
