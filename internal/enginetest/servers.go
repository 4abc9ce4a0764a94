package enginetest

import (
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/servers/servertest"
)

func useServers(t testing.TB, cfg *engine.Config) {
	if servertest.Wanted(servertest.Postgres) {
		cfg.Record = servertest.Record(t, servertest.Namespace())
	}
}
