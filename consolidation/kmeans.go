package consolidation

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
)

const (
	// sampleSize is how many points the centres are fitted to. The rest join the nearest.
	sampleSize = 512
	maxRounds  = 8
	// minSilhouette is how much better than one cluster a split must be.
	minSilhouette = 0.03
	// nearBest is the share of the best silhouette at which a finer split is preferred to it.
	nearBest = 0.85
)

// kMeans splits vectors into clusters by spherical k-means, and returns their
// indexes. k is the largest whose silhouette is near the best, at least minK if the vectors
// differ, and grows at most as the root of their number. It is seeded: the same
// vectors give the same clusters.
func kMeans(vectors [][]int8, minK int) [][]int {
	random := rand.New(rand.NewPCG(1, uint64(len(vectors))))
	sample := vectors
	if len(vectors) > sampleSize {
		sample = each.Map(random.Perm(len(vectors))[:sampleSize], func(i int) []int8 { return vectors[i] })
	}
	points := unitRows(sample)
	maxK := max(minK, min(len(sample)/minTopic, int(1+1.2*math.Sqrt(float64(len(sample))))))
	seeds := seedCentres(points, maxK, random)

	var best blas32.General
	bestScore := minSilhouette / nearBest
	if minK > 1 {
		bestScore = math.Inf(-1)
	}
	for k := max(2, minK); k <= len(seeds); k += max(1, k/3) {
		centres, sizes, norms, homes := lloyd(points, seeds[:k])
		if score := silhouette(points, centres, sizes, norms, homes); score >= nearBest*bestScore {
			best, bestScore = centres, max(bestScore, score)
		}
	}
	return assign(vectors, best)
}

func row(m blas32.General, i int) blas32.Vector {
	return blas32.Vector{N: m.Cols, Inc: 1, Data: m.Data[i*m.Stride:][:m.Cols]}
}

func newMatrix(rows, cols int) blas32.General {
	return blas32.General{Rows: rows, Cols: cols, Stride: cols, Data: make([]float32, rows*cols)}
}

// normalize scales v to length 1, and returns the length that it had.
func normalize(v blas32.Vector) float32 {
	norm := float32(math.Sqrt(float64(blas32.Dot(v, v))))
	if norm > 0 {
		blas32.Scal(1/norm, v)
	}
	return norm
}

func unitRows(vectors [][]int8) blas32.General {
	m := newMatrix(len(vectors), len(vectors[0]))
	for i, v := range vectors {
		r := row(m, i)
		for j, x := range v[:min(len(v), r.N)] {
			r.Data[j] = float32(x)
		}
		normalize(r)
	}
	return m
}

// seedCentres picks up to k points by greedy k-means++: of a few that are drawn
// by their distance from those so far, the one that brings all points closest.
// Any prefix of the result seeds a smaller k.
func seedCentres(points blas32.General, k int, random *rand.Rand) []int {
	const trials, same = 3, 1e-4
	gaps := slices.Repeat([]float64{2}, points.Rows)
	total := 2 * float64(points.Rows)
	var seeds []int
	for len(seeds) < k && total > same*float64(points.Rows) {
		var bestGaps []float64
		best, bestTotal := 0, math.Inf(1)
		for range trials {
			seed, left := 0, random.Float64()*total
			for ; seed < len(gaps)-1 && left >= gaps[seed]; seed++ {
				left -= gaps[seed]
			}
			next, sum := make([]float64, len(gaps)), 0.0
			for i := range next {
				next[i] = min(gaps[i], max(0, 1-float64(blas32.Dot(row(points, i), row(points, seed)))))
				sum += next[i]
			}
			if sum < bestTotal {
				best, bestGaps, bestTotal = seed, next, sum
			}
		}
		seeds, gaps, total = append(seeds, best), bestGaps, bestTotal
	}
	return seeds
}

func cosines(points, centres blas32.General) blas32.General {
	out := newMatrix(points.Rows, centres.Rows)
	blas32.Gemm(blas.NoTrans, blas.Trans, 1, points, centres, 0, out)
	return out
}

func argMax(scores []float32) int { return slices.Index(scores, slices.Max(scores)) }

// lloyd returns unit centres, each with its number of points and the length of their sum, and each point's centre.
func lloyd(points blas32.General, seeds []int) (centres blas32.General, sizes []int, norms []float32, homes []int) {
	centres = newMatrix(len(seeds), points.Cols)
	for i, seed := range seeds {
		blas32.Copy(row(points, seed), row(centres, i))
	}
	sizes, norms, homes = make([]int, len(seeds)), make([]float32, len(seeds)), slices.Repeat([]int{-1}, points.Rows)
	for round, moved := 0, points.Rows; round < maxRounds && moved > points.Rows/50; round++ {
		scores := cosines(points, centres)
		clear(centres.Data)
		clear(sizes)
		moved = 0
		for i := range homes {
			if home := argMax(row(scores, i).Data); home != homes[i] {
				homes[i] = home
				moved++
			}
			sizes[homes[i]]++
			blas32.Axpy(1, row(points, i), row(centres, homes[i]))
		}
		for i := range norms {
			norms[i] = normalize(row(centres, i))
		}
	}
	return centres, sizes, norms, homes
}

// silhouette is the mean, over the points, of how much closer each is to the
// others of its cluster than to those of the next best. A mean cosine with a
// cluster is a dot product with its sum, so no pair of points is compared.
func silhouette(points, centres blas32.General, sizes []int, norms []float32, homes []int) float64 {
	scores := cosines(points, centres)
	var sum float64
	for i, home := range homes {
		if sizes[home] < 2 {
			continue
		}
		own, other := float32(0), float32(2)
		for j, score := range row(scores, i).Data {
			if j == home {
				own = 1 - (score*norms[j]-1)/float32(sizes[j]-1)
			} else if sizes[j] > 0 {
				other = min(other, 1-score*norms[j]/float32(sizes[j]))
			}
		}
		sum += float64((other - own) / max(other, own, 1e-6))
	}
	return sum / float64(len(homes))
}

// assign groups vectors by their nearest centre. With no centres they are one group.
func assign(vectors [][]int8, centres blas32.General) [][]int {
	var matrix vec.Matrix
	for i := range centres.Rows {
		matrix.Append(vec.Quantize(row(centres, i).Data))
	}
	groups := make([][]int, max(1, centres.Rows))
	var scores []float32
	for i, v := range vectors {
		home := 0
		if centres.Rows > 0 {
			scores = matrix.Cosines(v, scores)
			home = argMax(scores)
		}
		groups[home] = append(groups[home], i)
	}
	return slices.DeleteFunc(groups, func(group []int) bool { return len(group) == 0 })
}

// centre returns the direction of the mean of vectors, and for each its cosine with the mean of the others.
func centre(vectors [][]int8) (centroid []int8, fits []float64) {
	points := unitRows(vectors)
	sum := row(newMatrix(1, points.Cols), 0)
	for i := range points.Rows {
		blas32.Axpy(1, row(points, i), sum)
	}
	squares := float64(blas32.Dot(sum, sum))
	fits = make([]float64, len(vectors))
	for i := range fits {
		dot := float64(blas32.Dot(row(points, i), sum))
		fits[i] = (dot - 1) / math.Sqrt(max(squares-2*dot+1, 1e-6))
	}
	return vec.Quantize(sum.Data), fits
}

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
