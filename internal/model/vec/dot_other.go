//go:build purego || !(amd64 || arm64)

package vec

func supported() []instructionSet { return []instructionSet{portable} }

func (instructionSet) blockDots(_, _ []int8, _ int, _ []int32) {
	panic("vec: no assembly in this build")
}
