package journal

import (
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/sqldb"
)

// Switch turns a user's memory on or off. It keeps only a hash of their name,
// since the switch outlasts their erasure.
func Switch(tx *sqldb.Tx, tenant, name string, on bool) error {
	statement := `INSERT INTO switched_off (tenant, user_hash) VALUES (?, ?) ON CONFLICT DO NOTHING`
	if on {
		statement = `DELETE FROM switched_off WHERE tenant = ? AND user_hash = ?`
	}
	return tx.Exec(statement, tenant, ids.Derive("u", tenant, name))
}

// SwitchedOff reports whether a user's memory is off.
func SwitchedOff(tx *sqldb.Tx, tenant, name string) (bool, error) {
	return sqldb.Exists(tx, `SELECT user_hash FROM switched_off WHERE tenant = ? AND user_hash = ?`, tenant, ids.Derive("u", tenant, name))
}
