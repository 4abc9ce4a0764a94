package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// pairedShape leaves registers for two lines of weights, but for one vector.
var pairedShape = shape{4, panelLanes}

// pairedTile is int8Tile for AVX2, which multiplies twice for each line: bytes to 16-bit
// sums, then those to 32 bits. A panel's plan pairs lines whose 16-bit sums can be
// added without overflow, so a pair takes three multiplications and not four.
func pairedTile(b *builder, s shape) {
	m, t := b.machine.(x86), newTile(b, s)
	b.beginDots()
	third, other := b.vector(), b.vector()
	sum, second, ones := m.spare(0), m.v(other), m.spare(1)

	rows, stride := []word{b.param("src")}, b.param("depth")
	for len(rows) < s.rows {
		rows = append(rows, b.copyWord(rows[len(rows)-1]))
		b.addWord(rows[len(rows)-1], stride)
	}
	weights, plan := b.param("weights"), b.param("plan")
	prefetch := b.prefetcher(s)
	// next takes a line from the plan, and returns where its activations and weights are.
	next := func() (activations []address, line address) {
		offset, start := m.newWord(), m.newWord()
		m.MOVWQZX(m.mem(at(plan)), m.w(offset))
		b.addConstant(plan, 2)
		m.IMUL3Q(operand.U8(panelLanes), m.w(offset), m.w(start))
		b.addWord(start, weights)
		for _, row := range rows {
			activations = append(activations, address{base: row, index: offset, scale: 1})
		}
		prefetch()
		return activations, at(start)
	}
	// counted runs body as often as the plan says next, which may be never.
	counted := func(body func()) {
		count := m.newWord()
		m.labels++
		skip := fmt.Sprintf("skip%d", m.labels)
		m.MOVWQZX(m.mem(at(plan)), m.w(count))
		b.addConstant(plan, 2)
		m.TESTQ(m.w(count), m.w(count))
		m.JZ(operand.LabelRef(skip))
		b.loop(count, 1, body)
		m.Label(skip)
	}

	counted(func() {
		first, firstLine := next()
		later, laterLine := next()
		b.load(t.right[0], firstLine)
		b.load(t.right[1], firstLine.plus(b.size()))
		b.load(third, laterLine)
		for r, sums := range t.sums {
			b.broadcast(t.left, first[r])
			m.VPMADDUBSW(m.v(t.right[0]), m.v(t.left), sum)
			m.VPMADDUBSW(m.v(t.right[1]), m.v(t.left), m.v(t.left))
			for c, half := range []struct{ sum, weights operand.Op }{{sum, m.v(third)}, {m.v(t.left), m.mem(laterLine.plus(b.size()))}} {
				b.broadcast(other, later[r])
				m.VPMADDUBSW(half.weights, second, second)
				m.VPADDW(second, half.sum, half.sum)
				m.VPMADDWD(ones, half.sum, half.sum)
				m.VPADDD(half.sum, m.v(sums[c]), m.v(sums[c]))
			}
		}
	})
	counted(func() {
		activations, line := next()
		t.step(activations, []address{line}, b.dot)
	})
	t.storeScaled()
}
