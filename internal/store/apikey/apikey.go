// Package apikey keeps API keys in the record, as hashes.
package apikey

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A secret is 256 random bits, so a fast hash without salt is enough.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

var secretForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`remrag_[a-z2-7]{52}`) })

// In reports whether text holds something in the form of a key's secret.
func In(text string) bool { return secretForm().MatchString(text) }

// Create stores a new key, and returns it with its secret.
func Create(tx *sqldb.Tx, grant memory.Grant, now time.Time) (memory.APIKey, error) {
	key := memory.APIKey{ID: ids.New("k"), Secret: "remrag_" + strings.ToLower(rand.Text()+rand.Text()), Grant: grant, Created: now}

	return key, tx.Exec(`INSERT INTO api_keys (hash, id, name, tenant, user_name, read_only, rate_limit, created, revoked)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)`,
		hash(key.Secret), key.ID, grant.Name, grant.Tenant, grant.User, grant.ReadOnly, grant.RateLimit, now.UnixMicro())
}

const selectKeys = `SELECT id, name, tenant, user_name, read_only, rate_limit, created, revoked FROM api_keys `

func scan(row sqldb.Row) (k memory.APIKey, err error) {
	var created, revoked int64
	err = row.Scan(&k.ID, &k.Name, &k.Tenant, &k.User, &k.ReadOnly, &k.RateLimit, &created, &revoked)
	k.Created = sqldb.JoinTime(created, 0)
	if revoked != 0 {
		k.Revoked = sqldb.JoinTime(revoked, 0)
	}
	return k, err
}

// Find returns the key with this secret, or [memory.ErrNotFound] if none is in force.
func Find(tx *sqldb.Tx, secret string) (memory.APIKey, error) {
	return scan(tx.Row(selectKeys+`WHERE hash = ? AND revoked = 0`, hash(secret)))
}

// List returns every key, revoked ones too, oldest first.
func List(tx *sqldb.Tx) ([]memory.APIKey, error) {
	return sqldb.All(tx, scan, selectKeys+`ORDER BY created, id`)
}

// Any reports whether a key has ever been created.
func Any(tx *sqldb.Tx) (bool, error) {
	return sqldb.Exists(tx, `SELECT id FROM api_keys LIMIT 1`)
}

// Revoke ends the key with this id, and returns it, or [memory.ErrNotFound].
func Revoke(tx *sqldb.Tx, id string, now time.Time) (memory.APIKey, error) {
	if err := tx.Exec(`UPDATE api_keys SET revoked = ? WHERE id = ? AND revoked = 0`, now.UnixMicro(), id); err != nil {
		return memory.APIKey{}, err
	}
	return scan(tx.Row(selectKeys+`WHERE id = ?`, id))
}
