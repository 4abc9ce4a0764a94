package neo4j

import (
	"context"
	"testing"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/graphmem/graphtest"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/memory"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, namespace string) *Server {
	s, err := New(servertest.URL(t, servertest.Neo4j), namespace)
	must(t, err)
	t.Cleanup(func() {
		must(t, s.Destroy(context.Background()))
		must(t, s.Close())
	})
	must(t, s.Create(t.Context()))
	return s
}

func TestContract(t *testing.T) {
	s, user := open(t, servertest.Namespace()), int64(0)
	graphtest.Run(t, func(*testing.T) graphmem.Graph {
		user++
		return s.Graph(user)
	})
}

func TestNoNodeOutlivesItsSourceOrLeavesItsNamespace(t *testing.T) {
	namespace, ctx := servertest.Namespace(), t.Context()
	a, b := open(t, namespace), open(t, namespace+"-b")
	wantNodes := func(s *Server, want int64) {
		t.Helper()
		must(t, s.run(ctx, "MATCH (n:`"+s.namespace+"`) RETURN count(n)", nil, func(row []any) {
			if row[0] != want {
				t.Errorf("%v nodes have the namespace's label, want %d", row[0], want)
			}
		}))
	}
	ilse, ghent := memory.Entity{Name: "Ilse", Kind: memory.EntityName}, memory.Entity{Name: "Ghent", Kind: memory.EntityName}
	for _, s := range []*Server{a, b} {
		must(t, s.Graph(1).Put(ctx,
			graphmem.Source{Key: 1, Relations: []memory.Relation{{From: ilse, Type: "live_in", To: ghent}}},
			graphmem.Source{Key: 2, Relations: []memory.Relation{{From: ilse, Type: "near", To: ilse}}}))
	}
	must(t, a.Graph(1).Delete(ctx, 1))
	wantNodes(a, 1)
	must(t, a.Destroy(ctx))
	wantNodes(a, 0)
	wantNodes(b, 2)
	for s, want := range map[*Server]bool{a: false, b: true} {
		if exists, err := s.Exists(ctx); err != nil || exists != want {
			t.Errorf("Exists = %v, %v; want %v", exists, err, want)
		}
	}
}

func TestOnlyACollisionIsTriedAgain(t *testing.T) {
	for code, passes := range map[string]bool{
		"Neo.TransientError.Transaction.Outdated":         true,
		"Neo.TransientError.Transaction.DeadlockDetected": true,
		"Neo.ClientError.Statement.EntityNotFound":        true,
		"Neo.TransientError.General.DatabaseUnavailable":  false,
		"Neo.ClientError.Statement.SyntaxError":           false,
	} {
		var failure error = &neo4j.Neo4jError{Code: code}
		err := settle(t.Context(), func() (err error) {
			err, failure = failure, nil
			return err
		})
		if (err == nil) != passes {
			t.Errorf("after one %s: %v", code, err)
		}
	}
}
