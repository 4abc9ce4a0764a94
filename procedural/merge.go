package procedural

import (
	"cmp"
	"math"
	"slices"
)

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
