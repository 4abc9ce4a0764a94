package backends_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/backends"
	"github.com/rem-rag/remrag/memory"
)

func TestABadSettingIsNamedAndNotQuoted(t *testing.T) {
	for _, c := range []struct {
		field string
		urls  backends.URLs
	}{
		{"postgres-url", backends.URLs{Postgres: "postgres://me:hunter2%zz@db.invalid/x"}},
		{"postgres-url", backends.URLs{Postgres: "postgres://me:hunter2@db.invalid/x?pool_max_conns=0"}},
		{"redis-url", backends.URLs{Redis: "http://:hunter2@cache.invalid"}},
		{"redis-url", backends.URLs{Redis: "redis://:hunter2@cache.invalid/first"}},
		{"qdrant-url", backends.URLs{Qdrant: "hunter2@vectors.invalid:6334"}},
		{"qdrant-url", backends.URLs{Qdrant: "http://hunter2/x@vectors.invalid"}},
		{"neo4j-url", backends.URLs{Neo4j: "bolt://neo4j:hunter2@graph.invalid?hunter2=1"}},
		{"namespace", backends.URLs{Neo4j: "bolt://graph.invalid", Namespace: "a:b"}},
		{"namespace", backends.URLs{Postgres: "postgres://db.invalid", Namespace: `a"b`}},
	} {
		_, err := c.urls.Attach(new(engine.Config))
		blamed, _ := errors.AsType[*memory.FieldError](err)
		if blamed == nil || blamed.Field != c.field || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v gave %v, want it to blame %s without the password", c.urls, err, c.field)
		}
	}
}

func TestTheDefaultsAreThoseOfCompose(t *testing.T) {
	compose, err := os.ReadFile("../../../compose.yaml")
	if err != nil {
		t.Fatal(err)
	}
	urls := backends.URLs{}.OrCompose()
	for service, url := range map[string]string{"postgres": urls.Postgres, "redis": urls.Redis, "qdrant": urls.Qdrant, "neo4j": urls.Neo4j} {
		port := strings.SplitN(url, "127.0.0.1:", 2)[1][:4]
		inside := strings.NewReplacer("127.0.0.1", service, "remrag-local", "${REMRAG_SERVER_PASSWORD:-remrag-local}").Replace(url)
		for _, want := range []string{inside, "127.0.0.1:" + port + ":" + port} {
			if !strings.Contains(string(compose), want) {
				t.Errorf("compose.yaml lacks %s", want)
			}
		}
	}
}
