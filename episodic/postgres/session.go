package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rem-rag/remrag/internal/valid"
)

// setUp gives a new connection its settings, or closes it.
func (s *Server) setUp(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	err := s.checkPooler(ctx, conn)
	if err == nil {
		err = s.applySettings(ctx, conn.PgConn())
	}
	if err == nil {
		return nil
	}
	_ = conn.Close(ctx) // the first error says more
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		// A pooler lets a client log in, and then wait for a server's connection.
		return &pgconn.PgError{Severity: "FATAL", Code: tooManyConnections, Message: "no session began after logging in; a pooler's pool may be full"}
	}
	return err
}

const tooManyConnections = "53300"

func (s *Server) applySettings(ctx context.Context, conn *pgconn.PgConn) error {
	var batch pgconn.Batch
	for name, value := range s.settings {
		batch.ExecParams(`SELECT set_config($1, $2, false)`, [][]byte{[]byte(name), []byte(value)}, nil, nil, nil)
	}
	_, err := conn.ExecBatch(ctx, &batch).ReadAll()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" {
		return valid.Errorf("postgres-url", "the server refused one of its parameters; correct it or leave it out (%s)", refusal.Message)
	}
	return err
}

// checkPooler refuses a pooler that lends a server's session to several clients in
// turn: they would get each other's search path and locks. It changes no session.
func (s *Server) checkPooler(ctx context.Context, conn *pgx.Conn) error {
	if s.keepsSessions.Load() {
		return nil
	}
	own, err := backendOf(ctx, conn.PgConn())
	// A pooler greets its clients with a number of its own making.
	if err == nil && own != strconv.FormatUint(uint64(conn.PgConn().PID()), 10) {
		err = wantOwnSession(ctx, conn, own)
	}
	if err == nil {
		s.keepsSessions.Store(true)
	}
	return err
}

// wantOwnSession checks that conn stays with the server's process own, and that a second client never gets it.
func wantOwnSession(ctx context.Context, conn *pgx.Conn, own string) error {
	second, err := pgconn.ConnectConfig(ctx, &conn.Config().Config)
	if err != nil {
		return err
	}
	defer func() { _ = second.Close(ctx) }() // it has served its purpose
	// Other clients' traffic can hide the sharing for a round.
	const rounds = 4
	for range rounds {
		other, err := backendOf(ctx, second)
		if err != nil {
			return err
		}
		again, err := backendOf(ctx, conn.PgConn())
		if err != nil {
			return err
		}
		if other == own || again != own {
			return valid.Errorf("postgres-url", "it names a pooler in transaction or statement mode, where namespaces and locks cannot be kept apart; "+
				"set pool_mode = session for this database, or name PostgreSQL itself")
		}
	}
	return nil
}

// backendOf returns the id of the server's process that answers conn now.
func backendOf(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	results, err := conn.Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
	if err != nil {
		return "", fmt.Errorf("begin a session: %w", err)
	}
	return string(results[0].Rows[0][0]), nil
}
