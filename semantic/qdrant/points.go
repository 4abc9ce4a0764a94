package qdrant

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc/codes"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// pageSize is how many points one request carries.
const pageSize = 512

// pointID names the nth passage of a memory.
func pointID(user int64, key memory.Key, n int) *qdrant.PointId {
	hex := fmt.Sprintf("%012x%012x%08x", user, key, n)
	return qdrant.NewID(hex[:8] + "-" + hex[8:12] + "-" + hex[12:16] + "-" + hex[16:20] + "-" + hex[20:])
}

func ofUser(user int64) *qdrant.Condition {
	return qdrant.NewMatchKeyword(userField, strconv.FormatInt(user, 10))
}

func floats(vector []int8) []float32 {
	return each.Map(vector, func(v int8) float32 { return float32(v) })
}

func pointsOf(c semantic.Change, e semantic.Encoding) []*qdrant.PointStruct {
	tags := each.Map(e.Tags, qdrant.NewValueString)
	points := make([]*qdrant.PointStruct, len(e.Passages))
	for n, p := range e.Passages {
		points[n] = &qdrant.PointStruct{
			Id:      pointID(c.User, e.Key, n),
			Vectors: qdrant.NewVectorsDense(floats(p.Vector)),
			Payload: map[string]*qdrant.Value{
				tenantField:  qdrant.NewValueString(c.Tenant),
				userField:    qdrant.NewValueString(strconv.FormatInt(c.User, 10)),
				keyField:     qdrant.NewValueInt(int64(e.Key)),
				startField:   qdrant.NewValueInt(int64(p.Start)),
				endField:     qdrant.NewValueInt(int64(p.End)),
				timeField:    qdrant.NewValueInt(e.Time.UnixMicro()),
				projectField: qdrant.NewValueString(e.Project),
				tagsField:    qdrant.NewValueFromList(tags...),
			},
		}
	}
	return points
}

// Apply writes the new points before it removes the old, so a search beside it misses nothing.
func (x *Index) Apply(ctx context.Context, changes []semantic.Change) error {
	var page []*qdrant.PointStruct
	stale := make([]*qdrant.Filter, 0, len(changes))
	for _, c := range changes {
		var kept []*qdrant.PointId
		for _, e := range c.Encodings {
			for _, point := range pointsOf(c, e) {
				if page, kept = append(page, point), append(kept, point.GetId()); len(page) == pageSize {
					if err := x.upsert(ctx, page); err != nil {
						return err
					}
					page = nil
				}
			}
		}
		if len(c.Keys) > 0 {
			stale = append(stale, staleOf(c, kept))
		}
	}
	if err := x.upsert(ctx, page); err != nil || len(stale) == 0 {
		return err
	}
	return x.remove(ctx, &qdrant.Filter{Should: each.Map(stale, qdrant.NewFilterAsCondition)})
}

// staleOf selects the points of c's keys, other than those kept.
func staleOf(c semantic.Change, kept []*qdrant.PointId) *qdrant.Filter {
	keys := each.Map(c.Keys, func(key memory.Key) int64 { return int64(key) })
	filter := &qdrant.Filter{Must: []*qdrant.Condition{ofUser(c.User), qdrant.NewMatchInts(keyField, keys...)}}
	if len(kept) > 0 {
		filter.MustNot = []*qdrant.Condition{qdrant.NewHasID(kept...)}
	}
	return filter
}

// inOrder sends a write through its shard's leader, so that every replica applies an
// upsert and the delete after it in that order. Without the leader the write fails, and stays in the outbox.
func inOrder() *qdrant.WriteOrdering {
	return &qdrant.WriteOrdering{Type: qdrant.WriteOrderingType_Strong}
}

func (x *Index) upsert(ctx context.Context, points []*qdrant.PointStruct) error {
	if len(points) == 0 {
		return nil
	}
	_, err := x.client.Points().Upsert(ctx, &qdrant.UpsertPoints{CollectionName: x.collection, Points: points, Wait: new(true), Ordering: inOrder()})
	return explain(err)
}

func (x *Index) remove(ctx context.Context, filter *qdrant.Filter) error {
	_, err := x.client.Points().Delete(ctx, &qdrant.DeletePoints{
		CollectionName: x.collection, Points: qdrant.NewPointsSelectorFilter(filter), Wait: new(true), Ordering: inOrder(),
	})
	return explain(ignore(err, codes.NotFound))
}

// Drop removes all of a user's points.
func (x *Index) Drop(ctx context.Context, user int64) error {
	return x.remove(ctx, &qdrant.Filter{Must: []*qdrant.Condition{ofUser(user)}})
}

// Search is exact, so that it ranks as the embedded scan does.
func (x *Index) Search(ctx context.Context, user int64, query []int8, filter memory.Filter, limit int) ([]memory.Match, error) {
	must := []*qdrant.Condition{ofUser(user)}
	if !filter.AllProjects {
		must = append(must, qdrant.NewMatchKeywords(projectField, slices.Compact([]string{filter.Project, "", filter.Also})...))
	}
	for _, tag := range filter.Tags {
		must = append(must, qdrant.NewMatchKeyword(tagsField, tag))
	}
	if !filter.AsOf.IsZero() {
		must = append(must, qdrant.NewRange(timeField, &qdrant.Range{Lte: new(float64(filter.AsOf.UnixMicro()))}))
	}
	reply, err := x.client.Points().Query(ctx, &qdrant.QueryPoints{
		CollectionName: x.collection,
		Query:          qdrant.NewQueryDense(floats(query)),
		Filter:         &qdrant.Filter{Must: must},
		Params:         &qdrant.SearchParams{Exact: new(true)},
		Limit:          new(uint64(limit)),
		WithPayload:    qdrant.NewWithPayloadInclude(keyField, startField, endField),
	})
	matches := make([]memory.Match, len(reply.GetResult()))
	for i, point := range reply.GetResult() {
		matches[i].Key, matches[i].Span = placeOf(point.GetPayload())
		matches[i].Score = point.GetScore()
	}
	return matches, explain(err)
}

func placeOf(payload map[string]*qdrant.Value) (memory.Key, memory.Span) {
	span := memory.Span{Start: int(payload[startField].GetIntegerValue()), End: int(payload[endField].GetIntegerValue())}
	return memory.Key(payload[keyField].GetIntegerValue()), span
}

// Each calls fn for every point. One that names no user is given as user 0.
func (x *Index) Each(ctx context.Context, fn func(user int64, key memory.Key, span memory.Span)) error {
	request := &qdrant.ScrollPoints{
		CollectionName: x.collection, Limit: new(uint32(8 * pageSize)),
		WithPayload: qdrant.NewWithPayloadInclude(userField, keyField, startField, endField),
	}
	for {
		reply, err := x.client.Points().Scroll(ctx, request)
		for _, point := range reply.GetResult() {
			user, _ := strconv.ParseInt(point.GetPayload()[userField].GetStringValue(), 10, 64)
			key, span := placeOf(point.GetPayload())
			fn(user, key, span)
		}
		if request.Offset = reply.GetNextPageOffset(); request.Offset == nil {
			return explain(ignore(err, codes.NotFound))
		}
	}
}
