package engine

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/rem-rag/remrag/internal/exchange"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

func (e *Engine) exchange() *exchange.Store {
	return &exchange.Store{
		Door: importDoor{e}, DB: e.db, Tenant: e.access.Tenant, DefaultUser: e.access.User,
		Redactor: e.redactor, Encoder: e.encoder, Sleeper: e.sleeper, Sessions: e.sessions(), Now: e.now, Progress: e.cfg.Progress,
	}
}

// importDoor adds to an engine's API what only an import may call.
type importDoor struct{ *Engine }

func (d importDoor) MayWrite(user string) error { return d.mayWrite(user) }

func (d importDoor) Clean(m memory.Message, redacted memory.Redacted) (memory.Message, error) {
	return d.clean(m, redacted)
}

func (d importDoor) Append(ctx context.Context, messages []memory.Message) (memory.Receipt, error) {
	in, err := d.store(ctx, messages, storeOptions{})
	if err != nil {
		return memory.Receipt{}, err
	}
	return in.receipt, nil
}

func (d importDoor) Assert(ctx context.Context, a memory.Assertion) error {
	_, err := d.storeAssertion(ctx, a)
	return err
}

// Export writes all that is stored of a user as JSON Lines, from one snapshot:
// each message with its whole text, then the state that cannot be worked out
// from the messages. [Engine.Import] reads it back. A user who has stored
// nothing gives no lines.
func (e *Engine) Export(ctx context.Context, w io.Writer, owner memory.Owner) error {
	if err := e.mayRead(owner.User); err != nil {
		return err
	}
	return e.exchange().Export(ctx, w, owner.User)
}

// ExportMarkdown returns a user's profile, rules, summaries and procedures as
// Markdown files, by name. The same memories give the same bytes. Importing the
// files applies what a person changed in them.
func (e *Engine) ExportMarkdown(ctx context.Context, owner memory.Owner) (map[string][]byte, error) {
	if err := e.mayRead(owner.User); err != nil {
		return nil, err
	}
	return e.exchange().Pages(ctx, owner.User)
}

// Import reads memories in any format that remrag knows, plain or packed. It
// checks them all before it stores any. It then stores them in batches, and
// running it again adds only what is missing. The messages do not become turns
// in working memory.
func (e *Engine) Import(ctx context.Context, r io.Reader, request memory.Import) (memory.Imported, error) {
	return e.importFrom(ctx, request, func() (*importer.Source, error) { return importer.FromStream(r) })
}

// ImportPath is [Engine.Import] for a file or a folder.
func (e *Engine) ImportPath(ctx context.Context, path string, request memory.Import) (memory.Imported, error) {
	return e.importFrom(ctx, request, func() (*importer.Source, error) { return importer.Open(path) })
}

// CopyUser adds all of one user's memories to another's, who may have some
// already. A message whose id the other has used for something else gets the
// id "FROM/ID". Running it again adds only what is missing.
func (e *Engine) CopyUser(ctx context.Context, from, to string) (memory.Imported, error) {
	if err := cmp.Or(e.mayRead(from), e.mayWrite(to)); err != nil {
		return memory.Imported{}, err
	}
	if from == to {
		return memory.Imported{}, valid.Errorf("user", "both names are %q; give two users", from)
	}
	return e.importFrom(ctx, memory.Import{User: to, Wait: true}, func() (*importer.Source, error) { return e.exchange().Copy(ctx, from, to) })
}

func (e *Engine) importFrom(ctx context.Context, request memory.Import, open func() (*importer.Source, error)) (memory.Imported, error) {
	if request.User != "" || e.access.ReadOnly {
		if err := e.mayWrite(request.User); err != nil {
			return memory.Imported{}, err
		}
	}
	source, err := open()
	if err != nil {
		return memory.Imported{}, err
	}
	imported, err := e.exchange().Import(ctx, source, request)
	return imported, errors.Join(err, source.Close())
}

// mergeAttempts bounds how often a merge catches up with writes to its source.
const mergeAttempts = 10

// Merge moves one user's memories to another, as when a visitor logs in. Facts
// are worked out anew over both histories. The first user is erased only once
// the second has everything, so an interrupted merge is finished by another.
func (e *Engine) Merge(ctx context.Context, m memory.Merger) (merged memory.Imported, err error) {
	if err := cmp.Or(valid.Name("from", m.From, true), valid.Name("into", m.Into, true), e.mayWrite(m.From), e.mayWrite(m.Into)); err != nil {
		return merged, err
	}
	if off, err := e.isOff(ctx, m.Into); off || err != nil {
		return merged, cmp.Or(err, memory.Errorf(memory.ErrConflict, "into", "%q has memory switched off; switch it on first", m.Into))
	}
	for range mergeAttempts {
		source, err := e.user(ctx, m.From)
		if err != nil {
			return merged, err
		}
		added := merged.Added
		if merged, err = e.CopyUser(ctx, m.From, m.Into); err != nil {
			return merged, err
		}
		merged.Added, merged.Duplicates = merged.Added+added, merged.Duplicates-added
		if err := e.eraseUnchanged(ctx, source); !errors.Is(err, errWritten) {
			return merged, err
		}
	}
	return merged, memory.Errorf(memory.ErrConflict, "from", "%q is still being written to, so it was copied but not erased; merge again later", m.From)
}

var errWritten = errors.New("the user was written to meanwhile")

// eraseUnchanged erases a user, or returns errWritten if they have had a write since.
func (e *Engine) eraseUnchanged(ctx context.Context, user journal.User) error {
	var erased memory.Erased
	err := journal.Step(ctx, e.db, user.ID, func(w *journal.Write) error {
		if w.User.Seq != user.Seq+1 {
			return errWritten
		}
		return e.eraseUser(w, &erased)
	})
	if errors.Is(err, memory.ErrNotFound) {
		return errWritten
	}
	if err == nil {
		e.finishErasing(ctx, user, true, &erased)
	}
	return err
}
