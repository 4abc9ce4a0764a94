package vec

func dot(a, b []int8) int32 {
	var sum [1]int32
	dots(a, b, sum[:])
	return sum[0]
}

// dots sets out[i] to the dot product of q and the i-th len(q) elements of rows.
func dots(q, rows []int8, out []int32) {
	for i := range out {
		row := rows[i*len(q):][:len(q)]
		var sum int32
		for j, x := range q {
			sum += int32(x) * int32(row[j])
		}
		out[i] = sum
	}
}
