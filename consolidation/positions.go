package consolidation

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
)

// Positions places vectors on their two principal components, scaled to run
// from -1 to 1. One that is empty, or of another width than the first, lies at the origin.
func Positions(vectors [][]int8) [][2]float64 {
	positions := make([][2]float64, len(vectors))
	var usable [][]int8
	var places []int
	for i, v := range vectors {
		if len(v) > 0 && (len(usable) == 0 || len(v) == len(usable[0])) {
			usable, places = append(usable, v), append(places, i)
		}
	}
	if len(usable) < 2 {
		return positions
	}
	points := unitRows(usable)
	mean := row(newMatrix(1, points.Cols), 0)
	for i := range points.Rows {
		blas32.Axpy(1/float32(points.Rows), row(points, i), mean)
	}
	for i := range points.Rows {
		blas32.Axpy(-1, mean, row(points, i))
	}
	for axis := range 2 {
		scores := takeComponent(points)
		reach := max(math.Abs(float64(scores.Data[blas32.Iamax(scores)])), 1e-3)
		for i, score := range scores.Data {
			positions[places[i]][axis] = math.Round(1000*float64(score)/reach) / 1000
		}
	}
	return positions
}

// takeComponent finds the principal component of points by power iteration,
// subtracts it from them, and returns how much of it each had.
func takeComponent(points blas32.General) blas32.Vector {
	axis, scores := row(newMatrix(1, points.Cols), 0), row(newMatrix(1, points.Rows), 0)
	for i := range scores.Data {
		scores.Data[i] = 1 / float32(i+1)
	}
	for range 40 {
		blas32.Gemv(blas.Trans, 1, points, scores, 0, axis)
		normalize(axis)
		blas32.Gemv(blas.NoTrans, 1, points, axis, 0, scores)
	}
	blas32.Ger(-1, scores, axis, points)
	return scores
}
