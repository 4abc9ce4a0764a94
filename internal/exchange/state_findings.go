package exchange

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A secondReading is what an LLM found in a message. An empty one spares the next store the call.
type secondReading struct {
	Message  string           `json:"message"`
	Findings []reader.Finding `json:"findings,omitempty"`
}

func exportFindings(x *exporting) ([]secondReading, error) {
	all, err := semantic.AllFindings(x.tx, x.user.ID)
	return each.Map(slices.Sorted(maps.Keys(all)), func(key memory.Key) secondReading { return secondReading{x.ids[key], all[key]} }), err
}

func checkFindings(e *Store, read *secondReading) (err error) {
	for i := range read.Findings {
		f := &read.Findings[i]
		for _, words := range []*string{&f.Text, &f.Quote, &f.Value, &f.About} {
			*words = e.Redactor.Text(*words, nil)
		}
		err = cmp.Or(err, valid.Text("text", f.Text, true, valid.MaxFactBytes))
	}
	return err
}

func restoreFindings(r *restoring, read secondReading) error {
	source, err := r.find(read.Message)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(read.Findings, func(f reader.Finding) bool { return !f.FitsIn(source.Text) }) {
		return memory.ErrNotFound // the message does not bear them out
	}
	news, err := semantic.SaveFindings(r.w, source.Key, read.Findings)
	if err != nil || !news {
		return err
	}
	return episodic.Enqueue(r.w, r.Now(), source.Key)
}
