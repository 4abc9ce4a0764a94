//go:build !purego

package vec

const neon = portable + 1

func supported() []instructionSet { return []instructionSet{neon, portable} }

func (instructionSet) blockDots(q, rows []int8, n int, out []int32) {
	dotsNEON(q, rows, n, len(q), out)
}
