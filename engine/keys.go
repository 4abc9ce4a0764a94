package engine

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/rem-rag/remrag/internal/store/apikey"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// CreateKey makes an API key. Its secret cannot be seen again. Like the other
// calls about keys it is the operator's, and reaches every tenant.
func (e *Engine) CreateKey(ctx context.Context, grant memory.Grant) (key memory.APIKey, err error) {
	err = cmp.Or(valid.Name("name", grant.Name, false), valid.Name("tenant", grant.Tenant, false), valid.Name("user", grant.User, grant.User != ""))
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
	keys, err := sqldb.Read(ctx, e.db, apikey.List)
	return pageOf(keys), err
}

// RevokeKey ends an API key at once, on every replica.
func (e *Engine) RevokeKey(ctx context.Context, id string) (key memory.APIKey, err error) {
	key, err = sqldb.Write(ctx, e.db, func(tx *sqldb.Tx) (memory.APIKey, error) { return apikey.Revoke(tx, id, e.now()) })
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
