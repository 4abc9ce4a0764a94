package rank

import (
	_ "embed" // the folds
	"encoding/json"
	"fmt"
)

// A Fold is some of the users that the built-in model was fitted on, with a
// model that was fitted without them. Only measurements use it.
type Fold struct {
	Users []string `json:"users"`
	Model Model    `json:"model"`
}

//go:embed folds.json
var foldsJSON []byte

// Folds returns the folds that were fitted together with the built-in model.
func Folds() (folds []Fold, err error) {
	if err := json.Unmarshal(foldsJSON, &folds); err != nil {
		return nil, fmt.Errorf("folds.json: %w; refit all stages with tools/fit", err)
	}
	return folds, nil
}
