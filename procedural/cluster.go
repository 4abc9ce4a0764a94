package procedural

import (
	"cmp"
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
)

// Runs are compared on two sides: the steps that they take, and the words that ask for them.
const (
	stepSide = iota
	wordSide
	sides
)

const (
	// A run starts a group of its own unless it is this like one that exists.
	seedLikeness = 0.55
	// Once the groups are formed, a run stays out of them below this.
	memberLikeness = 0.15
	// Groups merge at this likeness, corrected for their spread.
	mergeLikeness = 0.7
	// stepWeight is the steps' share of that likeness. It is small because the
	// branches of one task differ in their steps, but are asked for alike.
	stepWeight = 0.2
	// usualCohesion stands in for that of a group of one.
	usualCohesion = 0.5
	// With steps this alike, words don't matter; with less than leastStepLikeness, they don't help.
	sameSteps, leastStepLikeness = 0.9, 0.25
	// laterWordWeight is for the words after a run's opening.
	laterWordWeight = 0.4
	maxGroups       = 512
	refinements     = 3
)

type weighted struct {
	id     int32
	weight float32
}

// A point is a run as a unit vector on each side. A side may be empty.
type point [sides][]weighted

// A space numbers the steps and words of some runs, and weighs each by its rarity.
type space struct {
	ids     [sides]map[string]int32
	holders []int
	runs    int
}

func newSpace(runs []*run) *space {
	s := &space{ids: [sides]map[string]int32{{}, {}}, runs: len(runs)}
	for _, r := range runs {
		for side, names := range [sides][]string{r.steps, r.words} {
			for _, name := range names {
				id, known := s.ids[side][name]
				if !known {
					id, s.holders = int32(len(s.holders)), append(s.holders, 0)
					s.ids[side][name] = id
				}
				s.holders[id]++
			}
		}
	}
	return s
}

func (s *space) place(r *run) (p point) {
	for side, names := range [sides][]string{r.steps, r.words} {
		var square float64
		for i, name := range names {
			id, known := s.ids[side][name]
			weight := 1.0
			if known && s.holders[id] > 1 {
				weight = math.Sqrt(math.Log(1 + float64(s.runs)/float64(s.holders[id])))
				if side == wordSide && i >= r.opening {
					weight *= laterWordWeight
				}
				p[side] = append(p[side], weighted{id, float32(weight)})
			} else if side == wordSide || r.reported {
				continue // text is full of what is said only once
			}
			square += weight * weight
		}
		for i := range p[side] {
			p[side][i].weight /= float32(math.Sqrt(square))
		}
	}
	return p
}

// A group is the sum of some points.
type group struct {
	// size counts the points that have each side, own sums their squared
	// lengths, and square is the squared length of their sum.
	size, own, square [sides]float64
}

// groups holds sums of points by feature, so that a point meets only those that share one with it.
type groups struct {
	list     []group
	postings [][]weighted // by feature: a group, and its weight
	dots     [][sides]float64
}

func newGroups(s *space, n int) *groups {
	return &groups{list: make([]group, n), postings: make([][]weighted, len(s.holders))}
}

func (g *groups) add(label int, p point) {
	sum := &g.list[label]
	for side, features := range p {
		if len(features) > 0 {
			sum.size[side]++
		}
		for _, f := range features {
			list := g.postings[f.id]
			i := slices.IndexFunc(list, func(w weighted) bool { return int(w.id) == label })
			if i < 0 {
				i, list = len(list), append(list, weighted{id: int32(label)})
			}
			sum.own[side] += float64(f.weight * f.weight)
			sum.square[side] += float64(f.weight * (2*list[i].weight + f.weight))
			list[i].weight += f.weight
			g.postings[f.id] = list
		}
	}
}

// measure returns the dot products of p with every group. They last until the next call.
func (g *groups) measure(p point) [][sides]float64 {
	g.dots = slices.Grow(g.dots[:0], len(g.list))[:len(g.list)]
	clear(g.dots)
	for side, features := range p {
		for _, f := range features {
			for _, w := range g.postings[f.id] {
				g.dots[w.id][side] += float64(f.weight * w.weight)
			}
		}
	}
	return g.dots
}

// nearest returns the group most like p, or -1 if none reaches least. p is
// left out of the group that it is in, which is home.
func (g *groups) nearest(p point, home int, least float64) int {
	best := -1
	for label, dots := range g.measure(p) {
		if dots[stepSide] == 0 {
			continue
		}
		cosines := [sides]float64{0, -1}
		for side, dot := range dots {
			square := g.list[label].square[side]
			if label == home {
				own := squareOf(p[side])
				dot, square = dot-own, square-2*dot+own
			}
			if len(p[side]) > 0 && square > 1e-3 {
				cosines[side] = dot / math.Sqrt(square)
			}
		}
		steps, words := cosines[stepSide], cosines[wordSide]
		if words < -0.5 {
			words = steps // one of them has none
		}
		likeness := steps * (1 + words) / 2
		if steps >= sameSteps {
			likeness = max(likeness, seedLikeness)
		}
		if likeness > least || best < 0 && likeness == least {
			best, least = label, likeness
		}
	}
	return best
}

func squareOf(features []weighted) float64 {
	return each.Sum(features, func(f weighted) float64 { return float64(f.weight * f.weight) })
}

// A clustering sorts runs into tasks. The same runs give the same one.
type clustering struct {
	runs   []*run
	space  *space
	points []point
	labels []int // by run; -1 for one that fits nowhere
	groups *groups
}

// cluster takes runs that are oldest first.
func cluster(runs []*run) *clustering {
	c := &clustering{runs: runs, space: newSpace(runs), points: make([]point, len(runs)), labels: make([]int, len(runs))}
	c.groups = newGroups(c.space, 0)
	// The newest go first, so that they get the groups if there are too few.
	for i, r := range slices.Backward(runs) {
		p := c.space.place(r)
		label := c.groups.nearest(p, -1, seedLikeness)
		if label < 0 && len(p[stepSide]) > 0 && len(c.groups.list) < maxGroups {
			label, c.groups.list = len(c.groups.list), append(c.groups.list, group{})
		}
		if c.points[i], c.labels[i] = p, label; label >= 0 {
			c.groups.add(label, p)
		}
	}
	for range refinements {
		c.merge()
		c.reassign()
	}
	c.merge()
	return c
}

// regroup sums the groups anew from the labels, dropping the empty ones.
func (c *clustering) regroup() {
	renamed := map[int]int{-1: -1}
	for i, label := range c.labels {
		if _, known := renamed[label]; !known {
			renamed[label] = len(renamed) - 1
		}
		c.labels[i] = renamed[label]
	}
	c.groups = newGroups(c.space, len(renamed)-1)
	for i, label := range c.labels {
		if label >= 0 {
			c.groups.add(label, c.points[i])
		}
	}
}

// reassign moves every run to its nearest group. One that is alone in its own attracts no other.
func (c *clustering) reassign() {
	for i, label := range c.labels {
		if label >= 0 && c.groups.list[label].size[stepSide] < 2 {
			c.labels[i] = -1
		}
	}
	c.regroup()
	for i, p := range c.points {
		c.labels[i] = c.groups.nearest(p, c.labels[i], memberLikeness)
	}
	c.regroup()
}

// tasks returns the runs of each task, oldest first. Later runs, which the
// clustering has not seen, join a group that they are like or else form their own.
func (c *clustering) tasks(later []*run) [][]*run {
	tasks := make([][]*run, len(c.groups.list))
	for i, label := range c.labels {
		if label >= 0 {
			tasks[label] = append(tasks[label], c.runs[i])
		}
	}
	var strangers []*run
	for _, r := range later {
		if label := c.groups.nearest(c.space.place(r), -1, (seedLikeness+memberLikeness)/2); label >= 0 {
			tasks[label] = append(tasks[label], r)
		} else {
			strangers = append(strangers, r)
		}
	}
	if len(strangers) > 0 {
		tasks = append(tasks, cluster(strangers).tasks(nil)...)
	}
	return tasks
}

// merge joins the groups that are one task, the most alike first.
func (c *clustering) merge() {
	list := c.groups.list
	cross := make([][sides]float64, len(list)*len(list)) // the dot products of the groups' sums
	for i, a := range c.labels {
		if a >= 0 {
			for b, dots := range c.groups.measure(c.points[i]) {
				cross[a*len(list)+b][stepSide] += dots[stepSide]
				cross[a*len(list)+b][wordSide] += dots[wordSide]
			}
		}
	}
	likeness := func(a, b int) float64 { return kinship(list[a], list[b], cross[a*len(list)+b]) }
	type pair struct {
		a, b     int
		likeness float64
	}
	var pairs []pair
	into := make([]int, len(list))
	for a := range list {
		into[a] = a
		for b := range a {
			if l := likeness(a, b); l >= mergeLikeness {
				pairs = append(pairs, pair{a, b, l})
			}
		}
	}
	slices.SortStableFunc(pairs, func(p, q pair) int { return cmp.Compare(q.likeness, p.likeness) })
	for _, p := range pairs {
		// Either may have grown since, so they are compared again.
		a, b := into[p.a], into[p.b]
		if a == b || likeness(a, b) < mergeLikeness {
			continue
		}
		for side := range sides {
			list[a].size[side] += list[b].size[side]
			list[a].own[side] += list[b].own[side]
			list[a].square[side] += list[b].square[side] + 2*cross[a*len(list)+b][side]
			for other := range list {
				cross[a*len(list)+other][side] += cross[b*len(list)+other][side]
				cross[other*len(list)+a][side] = cross[a*len(list)+other][side]
			}
		}
		for label := range into {
			if into[label] == b {
				into[label] = a
			}
		}
	}
	for i, label := range c.labels {
		if label >= 0 {
			c.labels[i] = into[label]
		}
	}
	c.regroup()
}

// kinship compares the likeness of runs across two groups with that within
// each. It is near 1 for two samples of one task, however much its runs vary.
func kinship(a, b group, cross [sides]float64) float64 {
	ratio := func(side int) float64 {
		return min(1, cross[side]/(a.size[side]*b.size[side])/math.Sqrt(a.cohesion(side)*b.cohesion(side)))
	}
	if cross[stepSide] == 0 {
		return 0
	}
	steps := ratio(stepSide)
	switch {
	case steps < leastStepLikeness:
		return 0
	case steps >= sameSteps || a.size[wordSide] == 0 || b.size[wordSide] == 0:
		return steps
	}
	return math.Pow(steps, stepWeight) * math.Pow(ratio(wordSide), 1-stepWeight)
}

// cohesion is the mean cosine of two of the group's points.
func (g group) cohesion(side int) float64 {
	n := g.size[side]
	if n < 2 {
		return usualCohesion
	}
	return max((g.square[side]-g.own[side])/(n*(n-1)), 0.05)
}
