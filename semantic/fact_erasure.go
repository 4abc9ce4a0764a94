package semantic

import (
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// An Aftermath is what an erasure does to the facts. Each list is oldest first.
type Aftermath struct {
	// Gone are those that nothing states any more, as they stood before.
	Gone []memory.Fact
	// The rest are as they stand after. Remaining lost some of their sources, and have others.
	Remaining, Reopened, Closed []memory.Fact
}

// AftermathOf compares a ledger before and after a write that erased some of the touched messages. A fact is
// given as its own project sees it. One that has no project is also listed for what becomes of it within any.
func AftermathOf(before, after *Ledger, touched []memory.Key, allowed []memory.RuleKind, now time.Time) Aftermath {
	x := comparison{was: before.Views().At(now), is: after.Views().At(now)}
	x.was.allowed, x.is.allowed = allowed, allowed
	keys, projects := joined(touched, before, after), map[string]bool{}
	for key := range keys {
		for _, c := range before.of(key).claims {
			projects[c.project] = true
		}
	}
	for key := range keys {
		for _, c := range before.of(key).claims {
			for project := range projects {
				if c.project == "" || c.project == project {
					x.follow(c, project)
				}
			}
		}
		for _, in := range before.of(key).inferences {
			x.followInference(in)
		}
	}
	for _, list := range []*[]memory.Fact{&x.Gone, &x.Remaining, &x.Reopened, &x.Closed} {
		slices.SortFunc(*list, CompareFacts)
		*list = slices.CompactFunc(*list, func(a, b memory.Fact) bool { return a.ID == b.ID })
	}
	return x.Aftermath
}

type comparison struct {
	was, is Views
	Aftermath
}

// follow finds what becomes in a project of the fact that c begins, by the first of its sources that is left.
func (x *comparison) follow(c *claim, project string) {
	was := x.was.in(project).factOf(c)
	if was.sources[0] != c {
		return
	}
	left := slices.DeleteFunc(each.Map(was.sources, x.survivor), func(c *claim) bool { return c == nil })
	if len(left) == 0 {
		if was.inHistory() && project == c.project {
			x.Gone = append(x.Gone, was.export())
		}
		return
	}
	is := x.is.in(project).factOf(left[0])
	shown := x.is.of(is.sources[0]).factOf(is.sources[0])
	if len(left) < len(was.sources) && shown.inHistory() {
		x.Remaining = append(x.Remaining, shown.export())
	}
	x.compare(was, is, shown)
}

// survivor returns c as it is after, or nil. An inferred claim that is erased by itself leaves a void one in its place.
func (x *comparison) survivor(c *claim) *claim {
	if after := x.is.ledger.find(c.claimID); after != nil && after.Is(claims.Void) == c.Is(claims.Void) {
		return after
	}
	return nil
}

func (x *comparison) followInference(in inference) {
	was, left := x.was.of(in.claim).inferred(in), x.is.ledger.of(in.key).inferences
	if i := slices.IndexFunc(left, func(other inference) bool { return other.n == in.n }); i >= 0 {
		is := x.is.of(in.claim).inferred(left[i])
		x.compare(was, is, is)
	} else {
		x.Gone = append(x.Gone, was.export())
	}
}

func (x *comparison) compare(was, is, shown *fact) {
	switch held, holds := was.listed() && was.holds(), is.listed() && is.holds(); {
	case holds && (!held || was.done && !is.done):
		x.Reopened = append(x.Reopened, shown.export())
	case held && !holds:
		x.Closed = append(x.Closed, shown.export())
	}
}

// joined returns some messages with all whose facts may hang on them, by a link or a correction in any of the ledgers.
func joined(keys []memory.Key, ledgers ...*Ledger) map[memory.Key]bool {
	seen := map[memory.Key]bool{}
	for queue := slices.Clone(keys); len(queue) > 0; queue = queue[1:] {
		key := queue[0]
		if key == 0 || seen[key] {
			continue
		}
		seen[key] = true
		for _, l := range ledgers {
			for _, c := range slices.Concat(l.of(key).claims, l.incoming(key)) {
				for _, link := range c.links {
					if (link.Relation > claims.Doubts || len(l.of(link.to.key).verdicts) > 0) && (c.key == key || link.to.key == key) {
						queue = append(queue, c.key, link.to.key)
					}
				}
			}
			for _, m := range l.of(key).marks {
				queue = append(queue, m.by)
			}
			for _, corrected := range l.with(correctedBy, key) {
				queue = append(queue, corrected.key)
			}
		}
	}
	return seen
}
