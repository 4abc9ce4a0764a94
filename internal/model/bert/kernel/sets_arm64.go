//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func accelerated() []*Set {
	if cpu.ARM64.HasASIMDDP {
		return []*Set{setNEONDot(), setNEON()}
	}
	return []*Set{setNEON()}
}
