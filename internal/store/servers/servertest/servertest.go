// Package servertest finds the servers that tools/services runs for tests, and
// breaks the connections to them.
package servertest

import (
	"database/sql"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rem-rag/remrag/episodic/postgres"
	"github.com/rem-rag/remrag/internal/store/ids"
)

// The servers.
const (
	Postgres = "postgres"
	Redis    = "redis"
	Qdrant   = "qdrant"
	Neo4j    = "neo4j"
)

// PgBouncer stands before [Postgres]. Its databases "session" and "transaction" are
// pooled in those modes, and "small" in session mode with two connections.
const PgBouncer = "pgbouncer"

// All lists the servers.
var All = []string{Postgres, Redis, Qdrant, Neo4j}

// Wanted reports whether every test is to run on a server instead of its
// embedded back end. REMRAG_TEST_SERVERS asks for that: "all", or names with commas.
func Wanted(server string) bool {
	wanted := os.Getenv("REMRAG_TEST_SERVERS")
	return wanted == "all" || strings.Contains(wanted, server)
}

// URL returns a server's address. Without one it skips the test, or fails it if the server is [Wanted].
func URL(t testing.TB, server string) string {
	t.Helper()
	variable := "REMRAG_TEST_" + strings.ToUpper(server) + "_URL"
	url := os.Getenv(variable)
	switch {
	case url != "":
	case Wanted(server):
		t.Fatalf("%s is not set; see tools/services/README.md", variable)
	default:
		t.Skipf("%s is not set; see tools/services/README.md", variable)
	}
	return url
}

// Namespace returns one that nothing has used.
func Namespace() string { return ids.New("test") }

// Record returns the record of a namespace, which is dropped when the test ends.
func Record(t testing.TB, namespace string) *postgres.Server {
	t.Helper()
	server, err := postgres.New(URL(t, Postgres), namespace)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		db := sql.OpenDB(server)
		defer db.Close()
		if _, err := db.Exec(`DROP SCHEMA IF EXISTS "` + namespace + `" CASCADE`); err != nil {
			t.Error(err)
		}
	})
	return server
}

// A Proxy stands between a client and one test server, and fails on command.
type Proxy struct {
	// URL is the server's, with the proxy's address in place of its own.
	URL string

	target  string
	running sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	cut     bool
	stalled bool
	conns   map[net.Conn]bool
}

// NewProxy starts a proxy on a free loopback port, until the test ends.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	u, err := url.Parse(serverURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{target: u.Host, conns: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	u.Host = listener.Addr().String()
	p.URL = u.String()
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.running.Wait()
	})
	return p
}

// Cut closes every connection, and each new one.
func (p *Proxy) Cut() { p.set(true, false) }

// Stall keeps connections open, and holds back whatever is sent on them.
func (p *Proxy) Stall() { p.set(false, true) }

// Mend lets traffic pass again, and what was held back with it.
func (p *Proxy) Mend() { p.set(false, false) }

func (p *Proxy) set(cut, stalled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut, p.stalled = cut, stalled
	for conn := range p.conns {
		if cut {
			conn.Close()
		}
	}
	p.changed.Broadcast()
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	cut := p.cut
	p.conns[client], p.conns[server] = true, true
	p.mu.Unlock()
	if !cut {
		p.running.Go(func() { p.forward(client, server) })
		p.forward(server, client)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, client)
	delete(p.conns, server)
}

func (p *Proxy) forward(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(gate{p, to}, from) // ends when either side closes
}

// A gate is a writer that waits while its proxy is stalled.
type gate struct {
	proxy *Proxy
	to    io.Writer
}

func (g gate) Write(b []byte) (int, error) {
	g.proxy.mu.Lock()
	for g.proxy.stalled {
		g.proxy.changed.Wait()
	}
	g.proxy.mu.Unlock()
	return g.to.Write(b)
}
