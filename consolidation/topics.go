package consolidation

import (
	"cmp"
	"context"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// A topic has from minTopic to maxTopic sources.
	minTopic = 3
	maxTopic = 128
	// minFit is the least cosine with the rest of its topic that a new message may have.
	minFit = 0.25
	// joinShare is the share of a topic's cohesion that a message must reach to join it.
	joinShare = 0.8
	// termSpace names the vectors that stand in when a store has no model, and termWidth is their length.
	termSpace = "terms"
	termWidth = 384
)

func (p *planner) space() string { return cmp.Or(p.Model, termSpace) }

// vectorOf returns the mean of a message's active passages, or else its hashed terms. It may be nil.
func (p *planner) vectorOf(m *Memory) []int8 {
	switch {
	case m.vector != nil:
	case p.Model == "":
		sum := make([]float32, termWidth)
		p.eachTerm(m.Text, func(_ []byte, stem string) { sum[crc32.ChecksumIEEE([]byte(stem))%termWidth] = p.rarity(stem) })
		m.vector = vec.Quantize(sum)
	case len(m.Passages) == 1:
		m.vector = m.Passages[0].Vector
	case len(m.Passages) > 1:
		vectors := each.Map(m.Passages, func(passage memory.Passage) []int8 { return passage.Vector })
		m.vector, _ = centre(vectors)
	}
	return m.vector
}

// hasTopic leaves out small talk, and tools, whose output must not pose as a summary's own words.
func (p *planner) hasTopic(c *Change) bool {
	return c.Twin == 0 && !c.scored().chatter && importance.KindOf(c.Message) != importance.Output &&
		(len(c.Kept) > 0 || p.Model == "") && len(p.vectorOf(c.Memory)) > 0
}

// cluster finds a topic for each message that has none. Projects are kept apart.
func (p *planner) cluster(ctx context.Context) error {
	topics, placed := map[string][]semantic.Summary{}, map[memory.Key]bool{}
	newcomers := map[string][]*Memory{}
	for _, s := range p.Input.Summaries {
		if s.Session == "" {
			topics[s.Project] = append(topics[s.Project], s)
			newcomers[s.Project] = nil
			for _, key := range s.Sources {
				placed[key] = true
			}
		}
	}
	anyNew := slices.ContainsFunc(p.Changes, func(c *Change) bool { return c.New })
	for _, c := range p.Changes {
		if c.Waits = (c.New || c.Loose) && !placed[c.Key] && p.hasTopic(c); c.Waits && anyNew {
			newcomers[c.Project] = append(newcomers[c.Project], c.Memory)
		}
	}
	for _, project := range slices.Sorted(maps.Keys(newcomers)) {
		if err := p.clusterProject(ctx, topics[project], newcomers[project]); err != nil {
			return err
		}
	}
	for _, s := range p.Plan.Summaries {
		for _, key := range s.Sources {
			if c := p.changes[key]; c != nil {
				c.Waits = false
			}
		}
	}
	return nil
}

// Stale reports whether a summary must be made anew, in a store with this model, even if nothing has joined it.
func Stale(s semantic.Summary, model string) bool {
	return s.Text == "" || s.Session == "" && s.Space != cmp.Or(model, termSpace)
}

// clusterProject lets newcomers join the topics that they fit. A topic that has
// doubled since it was formed has drifted, and is clustered anew with the rest.
func (p *planner) clusterProject(ctx context.Context, topics []semantic.Summary, newcomers []*Memory) error {
	joiners, pool := p.join(topics, newcomers)
	for i, topic := range topics {
		size := len(topic.Sources) + len(joiners[i])
		var err error
		switch {
		case Stale(topic, p.Model) || len(joiners[i]) > 0 && (size >= 2*topic.Formed || size > maxTopic):
			var members []*Memory
			members, err = p.dissolve(topic)
			pool = append(append(pool, members...), joiners[i]...)
		case len(joiners[i]) > 0:
			err = p.grow(topic, joiners[i])
		}
		if err != nil {
			return err
		}
	}
	slices.SortFunc(pool, inOrderSaid)
	return p.split(ctx, pool)
}

func inOrderSaid(a, b *Memory) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Key, b.Key)) }

func (p *planner) join(topics []semantic.Summary, newcomers []*Memory) (joiners [][]*Memory, rest []*Memory) {
	var centroids vec.Matrix
	for _, topic := range topics {
		if Stale(topic, p.Model) {
			topic.Centroid = nil
		}
		centroids.Append(topic.Centroid)
	}
	joiners = make([][]*Memory, len(topics))
	var scores []float32
	for _, m := range newcomers {
		if scores = centroids.Cosines(m.vector, scores); len(scores) > 0 {
			if i := argMax(scores); float64(scores[i]) >= max(minFit, joinShare*topics[i].Cohesion) {
				joiners[i] = append(joiners[i], m)
				continue
			}
		}
		rest = append(rest, m)
	}
	return joiners, rest
}

// dissolve retires a topic and returns its sources, to be clustered. Those that
// have faded have no vector, and go where the rest of the topic went on average.
// If all have, the topic is rewritten as it stands.
func (p *planner) dissolve(topic semantic.Summary) ([]*Memory, error) {
	members, err := p.memories(topic.Sources)
	if err != nil {
		return nil, err
	}
	p.Retired = append(p.Retired, topic.Key)
	vectors := each.Where(each.Map(members, p.vectorOf), func(v []int8) bool { return len(v) > 0 })
	standIn := topic.Centroid
	if Stale(topic, p.Model) {
		if len(vectors) == 0 {
			p.draft(semantic.Summary{ID: topic.ID, Space: p.space(), Formed: len(members)}, members, reasonRewritten)
			return nil, nil
		}
		standIn, _ = centre(vectors)
	}
	for _, m := range members {
		if len(m.vector) == 0 {
			m.vector = standIn
		}
	}
	return members, nil
}

func vectorsOf(memories []*Memory) [][]int8 {
	return each.Map(memories, func(m *Memory) []int8 { return m.vector })
}

// split clusters a pool, and any cluster that is too large again.
func (p *planner) split(ctx context.Context, pool []*Memory) error {
	if err := ctx.Err(); err != nil || len(pool) == 0 {
		return err
	}
	minK := 1
	if len(pool) > maxTopic {
		minK = min(16, 1+len(pool)/maxTopic)
	}
	vectors := vectorsOf(pool)
	groups := adoptStrays(vectors, joinAlike(vectors, kMeans(vectors, minK)), func(i int) bool { return !p.waits(pool[i]) })
	if len(groups) == 1 && len(pool) > maxTopic { // all alike, so split by time
		for part := range slices.Chunk(pool, maxTopic) {
			p.form(part)
		}
		return nil
	}
	for _, group := range groups {
		members := each.Map(group, func(j int) *Memory { return pool[j] })
		if len(members) <= maxTopic {
			p.form(members)
		} else if err := p.split(ctx, members); err != nil {
			return err
		}
	}
	return nil
}

// sameTopic is the cosine from which two clusters' centres are taken for one topic.
const sameTopic = 0.9

// joinAlike joins the clusters that k-means told apart by details.
func joinAlike(vectors [][]int8, groups [][]int) (joined [][]int) {
	var centroids [][]int8
	for _, group := range groups {
		centroid := centroidOf(vectors, group)
		if i := slices.IndexFunc(centroids, func(other []int8) bool { return vec.Cosine(centroid, other) >= sameTopic }); i >= 0 {
			joined[i] = append(joined[i], group...)
			slices.Sort(joined[i])
		} else {
			joined, centroids = append(joined, group), append(centroids, centroid)
		}
	}
	return joined
}

func centroidOf(vectors [][]int8, group []int) []int8 {
	members := each.Map(group, func(j int) []int8 { return vectors[j] })
	centroid, _ := centre(members)
	return centroid
}

// adoptStrays moves the messages that had a topic, and are now too few to be
// one, to the nearest cluster that is. With no such cluster, all become one.
func adoptStrays(vectors [][]int8, groups [][]int, hadTopic func(int) bool) [][]int {
	var topics, small [][]int
	var strays []int
	for _, group := range groups {
		switch {
		case len(group) >= minTopic:
			topics = append(topics, group)
		case slices.ContainsFunc(group, hadTopic):
			strays = append(strays, group...)
		default:
			small = append(small, group)
		}
	}
	if len(strays) == 0 {
		return groups
	}
	if len(topics) == 0 {
		return append(small, slices.Sorted(slices.Values(strays)))
	}
	var centroids vec.Matrix
	for _, group := range topics {
		centroids.Append(centroidOf(vectors, group))
	}
	for _, stray := range strays {
		i := argMax(centroids.Cosines(vectors[stray], nil))
		topics[i] = append(topics[i], stray)
	}
	for _, group := range topics {
		slices.Sort(group)
	}
	return append(topics, small...)
}

// waits reports whether m is a newcomer that has no topic yet.
func (p *planner) waits(m *Memory) bool { return p.changes[m.Key] != nil && p.changes[m.Key].Waits }

// form makes a topic of a cluster. Newcomers that do not fit it, or are too few, go on waiting.
func (p *planner) form(cluster []*Memory) {
	_, fits := centre(vectorsOf(cluster))
	fit, cohesion := map[*Memory]float64{}, 0.0
	var members []*Memory
	for i, m := range cluster {
		if fits[i] >= minFit || !p.waits(m) {
			members, fit[m], cohesion = append(members, m), fits[i], cohesion+fits[i]
		}
	}
	reason := reasonNew
	if slices.ContainsFunc(members, func(m *Memory) bool { return !p.waits(m) }) {
		reason = reasonDrifted
	} else if len(members) < minTopic {
		return
	}
	// What has faded sits at the centre only for want of a vector.
	rank := func(m *Memory) float64 { return fit[m] - vec.Bit[float64](len(m.Kept) == 0) }
	slices.SortStableFunc(members, func(a, b *Memory) int { return cmp.Compare(rank(b), rank(a)) })
	centroid, _ := centre(vectorsOf(members))
	p.draft(semantic.Summary{Space: p.space(), Centroid: centroid, Cohesion: cohesion / float64(len(members)), Formed: len(members)}, members, reason)
}
