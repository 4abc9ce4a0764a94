package postgres

import (
	"cmp"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rem-rag/remrag/internal/valid"
)

// takeClientParameters acts on those of libpq's parameters that pgx would pass
// on to the server, and removes them. One that asks for protection which pgx cannot give is refused.
func takeClientParameters(cfg *pgconn.Config) error {
	take := func(name string) string {
		defer delete(cfg.RuntimeParams, name)
		return cfg.RuntimeParams[name]
	}
	for _, name := range []string{"hostaddr", "requirepeer", "requiressl", "sslcrl", "sslcrldir", "ssl_min_protocol_version", "ssl_max_protocol_version"} {
		if take(name) != "" {
			return valid.Errorf("postgres-url", "its %s is not supported; leave it out", name)
		}
	}
	if mode := take("gssencmode"); mode != "" && mode != "disable" && mode != "prefer" {
		return valid.Errorf("postgres-url", "its gssencmode may only be disable or prefer; for encryption use sslmode=verify-full")
	}
	for _, name := range []string{"gsslib", "gssdelegation", "sslcompression", "load_balance_hosts"} {
		take(name)
	}
	cfg.RuntimeParams["application_name"] = cmp.Or(take("application_name"), take("fallback_application_name"), "remrag")

	numbers := map[string]int{"keepalives": 1, "keepalives_idle": 0, "keepalives_interval": 0, "keepalives_count": 0}
	for name, fallback := range numbers {
		n, err := strconv.ParseUint(cmp.Or(take(name), strconv.Itoa(fallback)), 10, 31)
		if err != nil {
			return valid.Errorf("postgres-url", "its %s is not a whole number; correct it or leave it out", name)
		}
		numbers[name] = int(n)
	}
	dialer := net.Dialer{Timeout: cfg.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable: numbers["keepalives"] != 0, Count: numbers["keepalives_count"],
		Idle: time.Duration(numbers["keepalives_idle"]) * time.Second, Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
	}}
	cfg.DialFunc = dialer.DialContext
	return nil
}

// takeSettings removes from params the settings that a pooler would refuse or drop
// if a connection began with them, and returns them with our own.
func takeSettings(params map[string]string, schema string) map[string]string {
	settings := map[string]string{
		// Compiling costs more than any of these short statements.
		"jit": "off",
		// Every statement has its index. A plan made while a table was small
		// would go on scanning it after it has grown.
		"enable_seqscan": "off", "plan_cache_mode": "force_generic_plan",
		// The server frees the locks of a replica whose machine vanished after 25 s.
		"tcp_keepalives_idle": "10", "tcp_keepalives_interval": "5", "tcp_keepalives_count": "3",
	}
	for name, value := range params {
		if name != "application_name" && name != "client_encoding" && name != "options" {
			settings[strings.ToLower(name)] = cmp.Or(value, settings[name])
			delete(params, name)
		}
	}
	settings["search_path"] = pgx.Identifier{schema}.Sanitize()
	return settings
}
