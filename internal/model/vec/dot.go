package vec

// block divides the number of elements that the assembly takes from each row.
// tools/kernelgen writes that assembly; the purego build tag leaves it out.
const block = 64

// An instructionSet is a way to compute dot products.
type instructionSet int

const portable instructionSet = 0

var fastest = supported()[0]

func dot(a, b []int8) int32 {
	var sum [1]int32
	fastest.dots(a, b, sum[:])
	return sum[0]
}

// dots sets out[i] to the dot product of q and the i-th len(q) elements of rows.
func (s instructionSet) dots(q, rows []int8, out []int32) {
	rows = rows[:len(out)*len(q)]
	done := len(q) / block * block
	if s == portable || done == 0 || len(out) == 0 {
		done = 0
		clear(out)
	} else {
		s.blockDots(q, rows, done, out)
	}
	if done == len(q) {
		return
	}
	rest := q[done:]
	for i := range out {
		row := rows[i*len(q)+done:][:len(rest)]
		var sum int32
		for j, x := range rest {
			sum += int32(x) * int32(row[j])
		}
		out[i] += sum
	}
}
