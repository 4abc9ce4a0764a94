package engine

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/apikey"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Access is what a view of an [Engine] may reach. The zero value is every user
// of the default tenant.
type Access struct {
	Tenant string
	// User, if set, is the only user that the view can name.
	User     string
	ReadOnly bool
}

// As returns a view of the same store with the given access, in place of e's own. It is cheap.
func (e *Engine) As(access Access) *Engine {
	return &Engine{core: e.core, access: access, trial: e.trial}
}

// Access returns what this view may reach.
func (e *Engine) Access() Access { return e.access }

// mayRead checks that name is a user whom this view can reach.
func (e *Engine) mayRead(name string) error {
	if err := valid.Name("user", name, true); err != nil {
		return err
	}
	if e.access.User != "" && name != e.access.User {
		return memory.Errorf(memory.ErrForbidden, "user", "this key is bound to %q; use that user, or another key", e.access.User)
	}
	return nil
}

// mayWrite is mayRead for a call that changes something.
func (e *Engine) mayWrite(name string) error {
	if e.access.ReadOnly {
		return memory.Errorf(memory.ErrForbidden, "key", "it is read-only; use one that may write")
	}
	return e.mayRead(name)
}

// mayKeepKeys checks that this view has all of its tenant, as one that makes or sees keys must.
func (e *Engine) mayKeepKeys() error {
	if e.access.ReadOnly || e.access.User != "" {
		return memory.Errorf(memory.ErrForbidden, "key", "it is read-only or bound to a user, and this call is the operator's; use the engine that Open returned")
	}
	return nil
}

// mayOperate checks that this view has the whole store, as one must whose call reaches every tenant.
func (e *Engine) mayOperate() error {
	if e.access.Tenant != "" {
		return memory.Errorf(memory.ErrForbidden, "tenant", "this view is of %q alone, and the call reaches others; use the engine that Open returned", e.access.Tenant)
	}
	return e.mayKeepKeys()
}

// keepsKeysOf reports whether a tenant's keys are this view's. The default tenant is the operator's, and has everyone's.
func (e *Engine) keepsKeysOf(tenant string) bool {
	return e.access.Tenant == "" || e.access.Tenant == tenant
}

// owners selects the named user or, for a blank name, all that this view can reach.
func (e *Engine) owners(name string) (journal.Owners, error) {
	o := journal.Owners{Tenant: e.access.Tenant, Name: cmp.Or(name, e.access.User)}
	if o.Name == "" {
		return o, nil
	}
	return o, e.mayRead(o.Name)
}

// read returns what fn finds in a snapshot of a user whom this view may read.
func read[T any](ctx context.Context, e *Engine, name string, fn func(*sqldb.Tx, journal.User) (T, error)) (found T, err error) {
	if err := e.mayRead(name); err != nil {
		return found, err
	}
	return journal.Read(ctx, e.db, e.access.Tenant, name, fn)
}

// user returns a user whom this view may read, as [journal.Lookup] does.
func (e *Engine) user(ctx context.Context, name string) (journal.User, error) {
	return read(ctx, e, name, func(_ *sqldb.Tx, user journal.User) (journal.User, error) { return user, nil })
}

// writer is user for a call that changes something.
func (e *Engine) writer(ctx context.Context, name string) (journal.User, error) {
	if err := e.mayWrite(name); err != nil {
		return journal.User{}, err
	}
	return e.user(ctx, name)
}

// readPage returns as one page what list finds of a user whom this view may read.
func readPage[T any](ctx context.Context, e *Engine, name string, list func(*sqldb.Tx, journal.User) ([]T, error)) (memory.Page[T], error) {
	items, err := read(ctx, e, name, list)
	return pageOf(items), err
}

// write runs fn as the next step of a user whom this view may change, creating them if needed.
func (e *Engine) write(ctx context.Context, name string, fn func(*journal.Write) error) error {
	if err := e.mayWrite(name); err != nil {
		return err
	}
	return journal.StepNamed(ctx, e.db, e.access.Tenant, name, fn)
}

// Users lists the names of those who have memories, in order.
func (e *Engine) Users(ctx context.Context, paging memory.Paging) (page memory.Page[string], err error) {
	limit, err := pageSize(paging)
	if err != nil {
		return page, err
	}
	page.Items = []string{}
	if e.access.User != "" {
		user, err := e.user(ctx, e.access.User)
		if user.ID != 0 {
			page.Items = append(page.Items, user.Name)
		}
		return page, err
	}
	err = e.db.Read(ctx, func(tx *sqldb.Tx) error {
		users, err := journal.List(tx, e.access.Tenant, paging.Cursor, limit+1)
		page.Items = each.Map(users[:min(limit, len(users))], func(user journal.User) string { return user.Name })
		if len(users) > limit {
			page.Next = users[limit-1].Name
		}
		return err
	})
	return page, err
}

// withIndex runs fn on one index of a user whom this view may read, once their latest messages are in it.
func withIndex[T any](ctx context.Context, e *Engine, name string, part *mind.Part[T], fn func(*T) error) error {
	if err := e.mayRead(name); err != nil {
		return err
	}
	user, _, err := e.encoder.CatchUp(ctx, e.access.Tenant, name)
	if err != nil {
		return err
	}
	if user.ID == 0 {
		return fn(new(T))
	}
	m, err := e.minds.Hold(ctx, user, part)
	if err != nil {
		return err
	}
	defer m.Release()
	return fn(part.Of(m))
}

// CreateKey makes an API key. Its secret cannot be seen again. Like the other
// calls about keys it is refused to a read-only or bound view. A named tenant's
// view reaches only that tenant's keys.
func (e *Engine) CreateKey(ctx context.Context, grant memory.Grant) (key memory.APIKey, err error) {
	if !e.keepsKeysOf(grant.Tenant) {
		return key, e.mayOperate()
	}
	err = cmp.Or(e.mayKeepKeys(), valid.Name("name", grant.Name, false), valid.Name("tenant", grant.Tenant, false), valid.Name("user", grant.User, grant.User != ""))
	if err != nil {
		return key, err
	}
	if grant.RateLimit < 0 || math.IsNaN(grant.RateLimit) || math.IsInf(grant.RateLimit, 0) {
		return key, valid.Errorf("rate_limit", "it is %v; give a positive number of requests a second", grant.RateLimit)
	}
	return sqldb.Write(ctx, e.db, func(tx *sqldb.Tx) (memory.APIKey, error) { return apikey.Create(tx, grant, e.now()) })
}

// Keys lists every API key, revoked ones too, without their secrets.
func (e *Engine) Keys(ctx context.Context) (memory.Page[memory.APIKey], error) {
	if err := e.mayKeepKeys(); err != nil {
		return pageOf[memory.APIKey](nil), err
	}
	keys, err := sqldb.Read(ctx, e.db, apikey.List)
	return pageOf(each.Where(keys, func(key memory.APIKey) bool { return e.keepsKeysOf(key.Tenant) })), err
}

// RevokeKey ends an API key at once, on every replica.
func (e *Engine) RevokeKey(ctx context.Context, id string) (key memory.APIKey, err error) {
	if err := e.mayKeepKeys(); err != nil {
		return key, err
	}
	key, err = sqldb.Write(ctx, e.db, func(tx *sqldb.Tx) (memory.APIKey, error) {
		revoked, err := apikey.Revoke(tx, id, e.now())
		if err == nil && !e.keepsKeysOf(revoked.Tenant) {
			return memory.APIKey{}, memory.ErrNotFound // which rolls it back
		}
		return revoked, err
	})
	if errors.Is(err, memory.ErrNotFound) {
		err = memory.Errorf(memory.ErrNotFound, "id", "there is no such key; `remrag keys list` shows their ids")
	}
	return key, err
}

// Authenticate looks up a secret. key is nil if it is none that is in force;
// required says whether the store has ever had a key, and so needs one.
func (e *Engine) Authenticate(ctx context.Context, secret string) (key *memory.APIKey, required bool, err error) {
	err = e.db.Read(ctx, func(tx *sqldb.Tx) error {
		if secret != "" {
			found, err := apikey.Find(tx, secret)
			if err == nil {
				key, required = &found, true
			}
			if !errors.Is(err, memory.ErrNotFound) {
				return err
			}
		}
		required, err = apikey.Any(tx)
		return err
	})
	return key, required, err
}
