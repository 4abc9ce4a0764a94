package encoder

import (
	"cmp"

	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// ProviderSetting holds the Provider of the encoder that made the store's vectors.
const ProviderSetting = "provider"

// CheckModel refuses a store whose vectors come from another model.
func (e *Encoder) CheckModel(tx *sqldb.Tx) error {
	stored, err := sqldb.Setting(tx, sqldb.ModelSetting)
	if err != nil || e.Embedder == nil || stored == "" || stored == e.Embedder.Model() {
		return err
	}
	return memory.Errorf(memory.ErrConflict, "embedder",
		"the store was filled with %s, but this is %s; switch back, or run `remrag reindex` to embed it anew", stored, e.Embedder.Model())
}

// ClaimModel is CheckModel for a write of vectors. The first one names the store's model.
func (e *Encoder) ClaimModel(tx *sqldb.Tx) error {
	stored, err := sqldb.Setting(tx, sqldb.ModelSetting)
	switch {
	case err != nil || stored == e.Embedder.Model():
		return err
	case stored != "":
		return e.CheckModel(tx)
	}
	return e.RecordModel(tx)
}

// RecordModel makes e's model the store's.
func (e *Encoder) RecordModel(tx *sqldb.Tx) error {
	provider, err := sqldb.ToJSON(e.Provider)
	if err != nil {
		return err
	}
	return cmp.Or(sqldb.SetSetting(tx, ProviderSetting, provider), sqldb.SetSetting(tx, sqldb.ModelSetting, e.Embedder.Model()))
}
