//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func accelerated() []*Set {
	var sets []*Set
	if cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL {
		if cpu.X86.HasAVX512VNNI {
			sets = append(sets, setAVX512VNNI())
		}
		sets = append(sets, setAVX512())
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		if cpu.X86.HasAVXVNNI {
			sets = append(sets, setAVX2VNNI())
		}
		sets = append(sets, setAVX2())
	}
	return sets
}
