package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
)

// saveFolds writes, beside the weights, the model that left out each fold. With
// those `remrag eval --held-out` scores every user as one whom the fit never saw.
func saveFolds(o options, sets []*set, models []rank.Model) error {
	if o.out == "" || o.multilingual {
		return nil
	}
	saved := make([]rank.Fold, folds)
	earlier, _ := rank.Folds() // if they no longer parse, eval names the stages that are missing
	for n := range saved {
		saved[n].Model = rank.Model{}
		if n < len(earlier) {
			saved[n].Model = earlier[n].Model
		}
		for stage := range strings.SplitSeq(o.stages, ",") {
			for _, part := range [...]rank.Stage{rank.Stage(stage), rank.Stage(stage).Chance()} {
				saved[n].Model[part] = models[n][part]
			}
		}
	}
	for _, s := range sets {
		for _, q := range s.questions {
			saved[q.fold].Users = each.AppendNew(saved[q.fold].Users, q.User)
		}
	}
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(filepath.Dir(o.out), "folds.json"), append(data, '\n'), 0o600)
}
