package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/mmcloughlin/avo/gotypes"
)

// An armFile is an arm64 assembly file. avo does not cover arm64, and Go's
// assembler lacks most NEON arithmetic, so that is written as encoded words.
type armFile struct {
	text      strings.Builder
	signature *gotypes.Signature
	words     int
	labels    int
}

func (f *armFile) assembly() ([]byte, error) {
	return []byte(generatedNotice + "//go:build !purego\n\n#include \"textflag.h\"\n" + f.text.String()), nil
}

func (f *armFile) emit(format string, args ...any) { fmt.Fprintf(&f.text, "\t"+format+"\n", args...) }

// An encoding is an instruction with zeros for its registers, and its text in Arm's syntax.
type encoding struct {
	bits uint32
	text string
}

// encode writes an instruction whose registers are the destination, then one or two sources.
func (f *armFile) encode(e encoding, registers ...vector) {
	args := make([]any, len(registers))
	for i, r := range registers {
		e.bits |= uint32(r) << []int{0, 5, 16}[i]
		args[i] = r
	}
	f.emit("WORD $0x%08x // %s", e.bits, fmt.Sprintf(e.text, args...))
}

func sameLanes(bits uint32, name string) encoding {
	return encoding{bits, name + " v%d.4s, v%d.4s, v%d.4s"}
}

var (
	neonOps = map[op]encoding{
		add:      sameLanes(0x4E20D400, "fadd"),
		subtract: sameLanes(0x4EA0D400, "fsub"),
		multiply: sameLanes(0x6E20DC00, "fmul"),
		divide:   sameLanes(0x6E20FC00, "fdiv"),
		minimum:  sameLanes(0x4EA0F400, "fmin"),
		maximum:  sameLanes(0x4E20F400, "fmax"),
		addInts:  sameLanes(0x4EA08400, "add"),
		mulAdd:   sameLanes(0x4E20CC00, "fmla"),
	}
	neonUnaryOps = map[unaryOp]encoding{
		squareRoot:    {0x6EA1F800, "fsqrt v%d.4s, v%d.4s"},
		roundToInt:    {0x4E21A800, "fcvtns v%d.4s, v%d.4s"},
		intToFloat:    {0x4E21D800, "scvtf v%d.4s, v%d.4s"},
		intToExponent: {0x4F375400, "shl v%d.4s, v%d.4s, #23"},
	}
	sdot   = encoding{0x4E809400, "sdot v%d.4s, v%d.16b, v%d.16b"}
	smull  = encoding{0x0E20C000, "smull v%d.8h, v%d.8b, v%d.8b"}
	smull2 = encoding{0x4E20C000, "smull2 v%d.8h, v%d.16b, v%d.16b"}
	sadalp = encoding{0x4E606800, "sadalp v%d.4s, v%d.8h"}
)

// The registers that neon keeps for itself.
const (
	spareA, spareB, spareC vector = 29, 30, 31
	spareWord                     = "R26"
)

// neon is Advanced SIMD, with the dot product extension or without.
type neon struct {
	*armFile
	dotProduct bool
}

func (neon) lanes() int     { return 4 }
func (neon) registers() int { return int(spareA) }

// r names a word. It skips R16 to R18, which the linker and the platform own.
func r(w word) string {
	if w <= 16 {
		return fmt.Sprintf("R%d", w-1)
	}
	return fmt.Sprintf("R%d", w+2)
}

func (m neon) newWord() word {
	m.words++
	if r(word(m.words)) == spareWord {
		panic("out of general registers")
	}
	return word(m.words)
}

func (m neon) begin(name, signature string) {
	s, err := gotypes.ParseSignature("func" + signature)
	if err != nil {
		panic(err)
	}
	m.signature, m.words = s, 0
	fmt.Fprintf(&m.text, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-%[3]d\n", name, signature, s.Bytes())
}

func (m neon) end() { m.emit("RET") }

func (m neon) loadWord(c gotypes.Component) word {
	w := m.newWord()
	m.emit("MOVD %s, %s", place(c).Asm(), r(w))
	return w
}

func (m neon) param(name string) word {
	return m.loadWord(wordOrBase(m.signature.Params().Lookup(name)))
}
func (m neon) length(name string) word { return m.loadWord(m.signature.Params().Lookup(name).Len()) }

func (m neon) floatParam(dst vector, name string) {
	m.emit("FMOVS %s, F%d", place(m.signature.Params().Lookup(name)).Asm(), dst)
	m.emit("VDUP V%d.S[0], V%[1]d.S4", dst)
}

func (m neon) floatResult(name string, src vector) {
	m.emit("FMOVS F%d, %s", src, place(m.signature.Results().Lookup(name)).Asm())
}

func (m neon) copyWord(src word) word {
	w := m.newWord()
	m.emit("MOVD %s, %s", r(src), r(w))
	return w
}

func (m neon) addConstant(dst word, n int)  { m.emit("ADD $%d, %s", n, r(dst)) }
func (m neon) addWord(dst, src word)        { m.emit("ADD %s, %s", r(src), r(dst)) }
func (m neon) shiftLeft(dst word, bits int) { m.emit("LSL $%d, %s", bits, r(dst)) }

// loop frees the words made since count, which a kernel may not use afterwards.
func (m neon) loop(count word, step int, body func()) {
	m.labels++
	label := fmt.Sprintf("loop%d", m.labels)
	fmt.Fprintf(&m.text, "\n%s:\n", label)
	body()
	m.emit("SUBS $%d, %s", step, r(count))
	m.emit("BGT %s", label)
	m.words = int(count) - 1
}

func (m neon) strided(base, stride word, n int) (addresses []address, bases []word) {
	for i := range n {
		if i > 0 {
			base = m.copyWord(base)
			m.addWord(base, stride)
		}
		addresses, bases = append(addresses, at(base)), append(bases, base)
	}
	return addresses, bases
}

func (m neon) load(dst vector, src address) {
	m.emit("FMOVQ %d(%s), F%d", src.offset, r(src.base), dst)
}
func (m neon) store(dst address, src vector) {
	m.emit("FMOVQ F%d, %d(%s)", src, dst.offset, r(dst.base))
}
func (m neon) prefetch(a address) { m.emit("PRFM %d(%s), PLDL2KEEP", a.offset, r(a.base)) }

func (m neon) storeLane(dst address, src vector) {
	m.emit("FMOVS F%d, %d(%s)", src, dst.offset, r(dst.base))
}

func (m neon) loadFour(dst vector, src address)  { m.load(dst, src) }
func (m neon) storeFour(dst address, src vector) { m.store(dst, src) }

func (m neon) transposeFours(v [4]vector) {
	zip := func(low, high, a, b vector) {
		m.emit("VZIP1 V%d.S4, V%d.S4, V%d.S4", b, a, low)
		m.emit("VZIP2 V%d.S4, V%d.S4, V%d.S4", b, a, high)
	}
	zip(spareA, spareB, v[0], v[2])
	zip(v[2], v[3], v[1], v[3])
	zip(v[0], v[1], spareA, v[2])
	zip(spareC, v[3], spareB, v[3])
	m.unary(move, v[2], spareC)
}

func (m neon) broadcast(dst vector, src address) {
	base := r(src.base)
	if src.offset != 0 {
		m.emit("ADD $%d, %s, %s", src.offset, base, spareWord)
		base = spareWord
	}
	m.emit("VLD1R (%s), [V%d.S4]", base, dst)
}

func (m neon) broadcastWord(dst vector, src word) { m.emit("VDUP %s, V%d.S4", r(src), dst) }

func (m neon) constant(dst vector, value float32) {
	if value == 0 {
		m.emit("VMOVI $0, V%d.B16", dst)
		return
	}
	m.emit("MOVD $0x%08x, %s // %g", math.Float32bits(value), spareWord, value)
	m.emit("VDUP %s, V%d.S4", spareWord, dst)
}

func (m neon) do(o op, dst, a, b vector) { m.encode(neonOps[o], dst, a, b) }

func (m neon) unary(o unaryOp, dst, src vector) {
	if o == move {
		m.emit("VMOV V%d.B16, V%d.B16", src, dst)
		return
	}
	m.encode(neonUnaryOps[o], dst, src)
}

func (m neon) horner(p, x, c vector) {
	m.unary(move, spareA, c)
	m.do(mulAdd, spareA, p, x)
	m.unary(move, p, spareA)
}

func (m neon) reduce(o op, v vector) {
	m.emit("VEXT $8, V%d.B16, V%[1]d.B16, V%d.B16", v, spareA)
	m.do(o, v, v, spareA)
	m.emit("VREV64 V%d.S4, V%d.S4", v, spareA)
	m.do(o, v, v, spareA)
}

// storeBytes takes 128 from each byte, since sdot needs both its operands signed.
func (m neon) storeBytes(dst address, v [4]vector) {
	m.emit("VUZP1 V%d.H8, V%d.H8, V%[2]d.H8", v[1], v[0])
	m.emit("VUZP1 V%d.H8, V%d.H8, V%[2]d.H8", v[3], v[2])
	m.emit("VUZP1 V%d.B16, V%d.B16, V%[2]d.B16", v[2], v[0])
	m.emit("VMOVI $128, V%d.B16", v[1])
	m.emit("VEOR V%d.B16, V%d.B16, V%[2]d.B16", v[1], v[0])
	m.store(dst, v[0])
}

func (neon) beginDots() {}

func (m neon) dot(sums, activations, weights vector) {
	if m.dotProduct {
		m.encode(sdot, sums, activations, weights)
		return
	}
	// No weight is -128, so the sum of two products fits in 16 bits.
	m.encode(smull, spareA, activations, weights)
	m.encode(smull2, spareB, activations, weights)
	m.emit("VADDP V%d.H8, V%d.H8, V%[2]d.H8", spareB, spareA)
	m.encode(sadalp, sums, spareA)
}

func (m neon) signedDot(sums vector, a, b address) {
	m.load(spareA, a)
	m.load(spareB, b)
	for _, half := range []encoding{smull, smull2} {
		m.encode(half, spareC, spareA, spareB)
		m.encode(sadalp, sums, spareC)
	}
}
