package vec

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDotsAreExactOnEveryInstructionSet(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, width := range []int{0, 1, 63, 64, 65, 384, 1000, 3072} {
		lowest, highest := slices.Repeat([]int8{-128}, width), slices.Repeat([]int8{127}, width)
		rows := slices.Concat(lowest, highest, randomVector(r, 5*width))
		for _, q := range [][]int8{lowest, highest, randomVector(r, width)} {
			want := make([]int32, 7)
			for i, x := range rows {
				want[i/width] += int32(x) * int32(q[i%width])
			}
			for _, set := range supported() {
				got := slices.Repeat([]int32{9}, len(want))
				set.dots(q, rows, got)
				if !slices.Equal(got, want) {
					t.Errorf("set %d, width %d: got %v, want %v", set, width, got, want)
				}
			}
		}
	}
}
