package dashboard_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/dashboard"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// scratchStores gives the test a temporary folder of its own, and returns what counts the stores in it.
func scratchStores(t *testing.T) func() int {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
	return func() int { return len(ok(os.ReadDir(dir))(t)) }
}

func (s site) playDemo() reply {
	s.post("demo", "action", "start").has(http.StatusOK)
	for strings.Contains(s.get("demo/live").has(http.StatusOK).body, `"running":true`) {
	}
	return s.get("demo")
}

func TestDemoBelongsToWhoeverStartedIt(t *testing.T) {
	s, stores := newSite(t, enginetest.Config(t)), scratchStores(t)
	owner := s.as(memory.Grant{Tenant: "a"})
	owner.playDemo().has(http.StatusOK, "Questions for which the block is right", "BM25", "&lt;memory&gt;")
	owner.get("overview?store=demo").has(http.StatusOK, "scratch store", "<strong>120</strong>")
	owner.get("").has(http.StatusOK, "Nothing is remembered")
	owner.get("demo?store=demo").has(http.StatusOK, "sleep?store=demo")

	for _, other := range []site{s.as(memory.Grant{Tenant: "b"}), s.as(memory.Grant{Tenant: "a", User: "u1"})} {
		other.get("?store=demo").has(http.StatusNotFound)
		other.get("demo").has(http.StatusOK, "Run the demo")
		other.post("demo", "action", "discard").has(http.StatusOK)
	}
	reader := s.as(memory.Grant{Tenant: "a", ReadOnly: true})
	reader.post("message?store=demo", "user", "u1", "id", "u1-1", "action", "pin").has(http.StatusForbidden)

	owner.post("demo", "action", "start").has(http.StatusOK)
	if stores() != 1 {
		t.Errorf("there are %d scratch stores, want 1", stores())
	}
	owner.post("demo", "action", "discard").has(http.StatusOK, "Run the demo")
	if stores() != 0 {
		t.Error("a deleted demo left its store")
	}
}

func TestDemosAreBoundedAndCleanedUp(t *testing.T) {
	s, stores := newSite(t, enginetest.Config(t)), scratchStores(t)
	s.dashboard.Hurry(time.Hour)
	for i := range dashboard.MaxDemos {
		s.as(memory.Grant{Tenant: fmt.Sprint("t", i)}).post("demo", "action", "start").has(http.StatusOK, "Stop")
	}
	s.as(memory.Grant{Tenant: "late"}).post("demo", "action", "start").has(http.StatusServiceUnavailable, "no room")
	if err := s.dashboard.Close(); err != nil || stores() != 0 {
		t.Errorf("Close = %v, and left %d stores", err, stores())
	}
}

func TestDemoExpires(t *testing.T) {
	s, stores := newSite(t, enginetest.Config(t)), scratchStores(t)
	s.dashboard.ExpireAfter(50 * time.Millisecond)
	s.post("demo", "action", "start")
	s.dashboard.AwaitDemos()
	s.get("demo").has(http.StatusOK, "Run the demo")
	if stores() != 0 {
		t.Error("an expired demo left its store")
	}
}
