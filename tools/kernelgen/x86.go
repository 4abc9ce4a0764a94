package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// An x86File is an amd64 assembly file, built with avo.
type x86File struct {
	*build.Context
	words     []reg.GPVirtual
	labels    int
	byteOrder map[int]operand.Mem // by lanes
}

func newX86File() *x86File {
	f := &x86File{Context: build.NewContext(), byteOrder: map[int]operand.Mem{}}
	f.ConstraintExpr("!purego")
	return f
}

func (f *x86File) assembly() ([]byte, error) {
	file, err := f.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	return printer.NewGoAsm(printer.Config{Name: "tools/kernelgen"}).Print(file)
}

// x86 is AVX2 with FMA, or AVX-512 if wide. It keeps its last two vector registers for itself.
type x86 struct {
	*x86File
	wide, vnni bool
}

func (m x86) lanes() int {
	if m.wide {
		return 16
	}
	return 8
}

func (m x86) registers() int { return 2*m.lanes() - 2 }

func (m x86) spare(i int) reg.Register { return m.v(vector(m.registers() + i)) }

func (m x86) v(v vector) reg.Register {
	if m.wide {
		return reg.Vector.Lookup(reg.Index(v), reg.S512)
	}
	return reg.Vector.Lookup(reg.Index(v), reg.S256)
}

func xmm(v vector) reg.Register { return reg.Vector.Lookup(reg.Index(v), reg.S128) }

func (m x86) w(w word) reg.GPVirtual { return m.words[w-1] }

func (m x86) newWord() word {
	m.words = append(m.words, m.GP64())
	return word(len(m.words))
}

func (m x86) mem(a address) operand.Mem {
	mem := operand.Mem{Base: m.w(a.base), Disp: a.offset}
	if a.index != 0 {
		mem.Index, mem.Scale = m.w(a.index), uint8(a.scale)
	}
	return mem
}

func (m x86) begin(name, signature string) {
	m.Function(name)
	m.Attributes(attr.NOSPLIT)
	m.SignatureExpr("func" + signature)
}

func (m x86) end() {
	m.VZEROUPPER()
	m.RET()
}

func (m x86) loadWord(c gotypes.Component) word {
	w := m.newWord()
	m.MOVQ(place(c), m.w(w))
	return w
}

func (m x86) param(name string) word             { return m.loadWord(wordOrBase(m.Param(name))) }
func (m x86) length(name string) word            { return m.loadWord(m.Param(name).Len()) }
func (m x86) floatParam(dst vector, name string) { m.VBROADCASTSS(place(m.Param(name)), m.v(dst)) }
func (m x86) floatResult(name string, v vector)  { m.VMOVSS(xmm(v), place(m.Return(name))) }

func (m x86) copyWord(src word) word {
	w := m.newWord()
	m.MOVQ(m.w(src), m.w(w))
	return w
}

func (m x86) addConstant(dst word, n int)  { m.ADDQ(operand.I32(n), m.w(dst)) }
func (m x86) addWord(dst, src word)        { m.ADDQ(m.w(src), m.w(dst)) }
func (m x86) shiftLeft(dst word, bits int) { m.SHLQ(operand.U8(bits), m.w(dst)) }

func (m x86) loop(count word, step int, body func()) {
	m.labels++
	label := fmt.Sprintf("loop%d", m.labels)
	m.Label(label)
	body()
	m.SUBQ(operand.I32(step), m.w(count))
	m.JG(operand.LabelRef(label))
}

// strided reaches three addresses from each register, with index scales of 1 and 2.
func (m x86) strided(base, stride word, n int) (addresses []address, bases []word) {
	for i := range n {
		if i%3 != 0 {
			addresses = append(addresses, address{base: base, index: stride, scale: i % 3})
			continue
		}
		if i > 0 {
			base = m.newWord()
			m.LEAQ(m.mem(addresses[i-1]), m.w(base))
			m.addWord(base, stride)
		}
		addresses, bases = append(addresses, at(base)), append(bases, base)
	}
	return addresses, bases
}

func (m x86) load(dst vector, src address)      { m.VMOVUPS(m.mem(src), m.v(dst)) }
func (m x86) store(dst address, src vector)     { m.VMOVUPS(m.v(src), m.mem(dst)) }
func (m x86) storeLane(dst address, src vector) { m.VMOVSS(xmm(src), m.mem(dst)) }
func (m x86) broadcast(dst vector, src address) { m.VBROADCASTSS(m.mem(src), m.v(dst)) }
func (m x86) prefetch(a address)                { m.PREFETCHT1(m.mem(a)) }

func (m x86) loadFour(dst vector, src address)  { m.VMOVUPS(m.mem(src), xmm(dst)) }
func (m x86) storeFour(dst address, src vector) { m.VMOVUPS(xmm(src), m.mem(dst)) }

func (m x86) transposeFours(v [4]vector) {
	a, b, c, d := xmm(v[0]), xmm(v[1]), xmm(v[2]), xmm(v[3])
	low, high := xmm(vector(m.registers())), xmm(vector(m.registers()+1))
	m.VUNPCKLPS(c, a, low)
	m.VUNPCKHPS(c, a, high)
	m.VUNPCKLPS(d, b, c)
	m.VUNPCKHPS(d, b, d)
	m.VUNPCKLPS(c, low, a)
	m.VUNPCKHPS(c, low, b)
	m.VUNPCKLPS(d, high, c)
	m.VUNPCKHPS(d, high, d)
}

func (m x86) broadcastWord(dst vector, src word) {
	m.VMOVD(m.w(src).As32(), xmm(dst))
	m.VPBROADCASTD(xmm(dst), m.v(dst))
}

func (m x86) fill(dst vector, bits uint32) {
	w := m.newWord()
	m.MOVL(operand.U32(bits), m.w(w).As32())
	m.broadcastWord(dst, w)
}

func (m x86) constant(dst vector, value float32) {
	if value == 0 {
		m.VXORPS(m.v(dst), m.v(dst), m.v(dst))
		return
	}
	m.fill(dst, math.Float32bits(value))
}

func (m x86) do(o op, dst, a, b vector) {
	map[op]func(...operand.Op){
		add: m.VADDPS, subtract: m.VSUBPS, multiply: m.VMULPS, divide: m.VDIVPS,
		minimum: m.VMINPS, maximum: m.VMAXPS, addInts: m.VPADDD,
		mulAdd: m.VFMADD231PS,
	}[o](m.v(b), m.v(a), m.v(dst))
}

func (m x86) unary(o unaryOp, dst, src vector) {
	if o == intToExponent {
		m.VPSLLD(operand.U8(23), m.v(src), m.v(dst))
		return
	}
	map[unaryOp]func(...operand.Op){
		move: m.VMOVAPS, squareRoot: m.VSQRTPS, roundToInt: m.VCVTPS2DQ, intToFloat: m.VCVTDQ2PS,
	}[o](m.v(src), m.v(dst))
}

func (m x86) horner(p, x, c vector) { m.VFMADD213PS(m.v(c), m.v(x), m.v(p)) }

func (m x86) reduce(o op, v vector) {
	const swapHalves, swapNeighbours = operand.U8(0b01_00_11_10), operand.U8(0b10_11_00_01)
	other := vector(m.registers())
	if m.wide {
		for _, order := range []operand.U8{swapHalves, swapNeighbours} {
			m.VSHUFF32X4(order, m.v(v), m.v(v), m.v(other))
			m.do(o, v, v, other)
		}
	} else {
		m.VPERM2F128(operand.U8(1), m.v(v), m.v(v), m.v(other))
		m.do(o, v, v, other)
	}
	for _, order := range []operand.U8{swapHalves, swapNeighbours} {
		m.VPERMILPS(order, m.v(v), m.v(other))
		m.do(o, v, v, other)
	}
}

func (m x86) storeBytes(dst address, v [4]vector) {
	// Packing works within 128-bit parts, so it leaves groups of four bytes out of order.
	order, ok := m.byteOrder[m.lanes()]
	if !ok {
		order = m.StaticGlobal(fmt.Sprintf("byteOrder%d", m.lanes()))
		m.DataAttributes(attr.RODATA | attr.NOPTR)
		parts := m.lanes() / 4
		for i := range m.lanes() {
			m.AppendDatum(operand.U32(i%parts*4 + i/parts))
		}
		m.byteOrder[m.lanes()] = order
	}
	m.VPACKSSDW(m.v(v[1]), m.v(v[0]), m.v(v[0]))
	m.VPACKSSDW(m.v(v[3]), m.v(v[2]), m.v(v[2]))
	m.VPACKUSWB(m.v(v[2]), m.v(v[0]), m.v(v[0]))
	m.VMOVUPS(order, m.v(v[1]))
	m.VPERMD(m.v(v[0]), m.v(v[1]), m.v(v[0]))
	m.store(dst, v[0])
}

func (m x86) beginDots() {
	if !m.vnni {
		m.fill(vector(m.registers()+1), 0x0001_0001)
	}
}

func (m x86) dot(sums, activations, weights vector) {
	switch {
	case !m.vnni:
		pairs, ones := m.spare(0), m.spare(1)
		m.VPMADDUBSW(m.v(weights), m.v(activations), pairs)
		m.VPMADDWD(ones, pairs, pairs)
		m.VPADDD(pairs, m.v(sums), m.v(sums))
	case m.wide:
		m.VPDPBUSD(m.v(weights), m.v(activations), m.v(sums))
	default:
		// Go's assembler knows VPDPBUSD only in its AVX-512 encoding. This is VEX.256.66.0F38.W0 50 /r.
		prefix := 0xC4 | (^sums>>3&1<<7|1<<6|^weights>>3&1<<5|0x02)<<8 | (^activations&15<<3|0b101)<<16
		m.Commentf("VPDPBUSD Y%d, Y%d, Y%d", weights, activations, sums)
		m.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(prefix | 0x50<<24)}})
		m.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(0xC0 | sums&7<<3 | weights&7)}})
	}
}

func (m x86) signedDot(sums vector, a, b address) {
	x, y := m.spare(0), m.spare(1)
	for _, half := range []int{0, 2 * m.lanes()} {
		m.VPMOVSXBW(m.mem(a.plus(half)), x)
		m.VPMOVSXBW(m.mem(b.plus(half)), y)
		m.VPMADDWD(x, y, x)
		m.VPADDD(x, m.v(sums), m.v(sums))
	}
}

// place returns where on the stack a parameter or result is.
func place(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func wordOrBase(c gotypes.Component) gotypes.Component {
	if _, err := c.Resolve(); err != nil {
		return c.Base()
	}
	return c
}
