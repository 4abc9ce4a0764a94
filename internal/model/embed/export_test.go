package embed

import (
	"context"

	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

// Tokenizer returns a loaded model's tokenizer.
func (l *lazyModel) Tokenizer() *subword.Tokenizer { return l.loaded.Load().tokenizer }

// Folder returns where the model's files are.
func (l *lazyModel) Folder(ctx context.Context) (string, error) {
	return l.hub.Fetch(ctx, l.files.Model)
}

// OccupyCores takes every core that documents may use, until release is called.
func OccupyCores() (release func()) {
	c := documentCores()
	fill := func(slots chan struct{}) {
		for range cap(slots) {
			slots <- struct{}{}
		}
	}
	drain := func(slots chan struct{}) {
		for range cap(slots) {
			<-slots
		}
	}
	fill(c.always)
	fill(c.spare)
	return func() {
		drain(c.always)
		drain(c.spare)
	}
}
