//go:build !purego

package vec

import "golang.org/x/sys/cpu"

const (
	avx2 = portable + 1 + iota
	avx512
)

// supported lists what this CPU runs, fastest first.
func supported() []instructionSet {
	switch {
	case cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ:
		return []instructionSet{avx512, avx2, portable}
	case cpu.X86.HasAVX2:
		return []instructionSet{avx2, portable}
	}
	return []instructionSet{portable}
}

// blockDots is dots over the first n elements of q and of each row.
func (s instructionSet) blockDots(q, rows []int8, n int, out []int32) {
	if s == avx2 {
		dotsAVX2(q, rows, n, len(q), out)
	} else {
		dotsAVX512(q, rows, n, len(q), out)
	}
}
