package reader

import "context"

// Plain reads plainly worded rules, facts and changes with no model.
type Plain struct{}

// Read returns one reading for each turn.
func (Plain) Read(_ context.Context, turns []Turn) ([]Reading, error) {
	return make([]Reading, len(turns)), nil
}
