// Package webhook tells the operator's URLs of events, through an outbox in
// the record. Requests are signed as the Standard Webhooks specification says.
package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// requestWait is how long a receiver has to answer.
const requestWait = 10 * time.Second

// A Receiver is one URL that gets every event.
type Receiver struct {
	url string
	// id stands for the URL in the record, and host in logs, since it may hold a credential.
	id, host string
	key      []byte
}

// Receivers checks the operator's settings.
func Receivers(urls []string, secret string) ([]Receiver, error) {
	if len(urls) == 0 {
		return nil, nil
	}
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, memory.Errorf(memory.ErrInvalid, "webhook secret", "what follows whsec_ is not base64; check it")
		}
	}
	if len(key) == 0 {
		return nil, memory.Errorf(memory.ErrInvalid, "webhook secret", "webhooks are signed, so one is needed; set REMRAG_WEBHOOK_SECRET")
	}
	receivers := make([]Receiver, len(urls))
	for i, raw := range urls {
		u, err := url.Parse(raw)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
			return nil, memory.Errorf(memory.ErrInvalid, "webhook URL", "number %d is not an http or https URL; check it", i+1)
		}
		receivers[i] = Receiver{url: raw, id: ids.Derive("r", raw), host: u.Host, key: key}
	}
	return receivers, nil
}

// A redirect would take a signed event to a URL that the operator did not name.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (r Receiver) post(ctx context.Context, d delivery, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, requestWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, strings.NewReader(d.body))
	if err != nil {
		return errors.Unwrap(err)
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, r.key)
	mac.Write([]byte(d.id + "." + timestamp + "." + d.body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", d.id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	reply, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the wrapper quotes the URL
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, 4096) // only to reuse the connection
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", reply.StatusCode)
	}
	return nil
}

const (
	batchSize = 64
	leaseTime = time.Minute
	// Waits between attempts double from firstWait up to longestWait, which makes about three days.
	firstWait   = 5 * time.Second
	longestWait = time.Hour
	maxAttempts = 80
)

// An event is the body of a request. It holds ids, never the text of a memory.
type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Tenant    string    `json:"tenant"`
	User      string    `json:"user"`
	Data      any       `json:"data"`
}

type delivery struct {
	user     int64
	id, body string
	attempts int
}

// Emit queues an event for each receiver. It is sent only if w commits.
func Emit(w *journal.Write, receivers []Receiver, kind string, data any, now time.Time) error {
	if len(receivers) == 0 {
		return nil
	}
	body, err := sqldb.ToJSON(event{kind, now, w.User.Tenant, w.User.Name, data})
	if err != nil {
		return err
	}
	id := ids.New("e")
	return each.Try(receivers, func(r Receiver) error {
		return w.Exec(`INSERT INTO deliveries (user_id, id, receiver, body, attempts, due) VALUES (?, ?, ?, ?, 0, ?) ON CONFLICT DO NOTHING`,
			w.User.ID, id, r.id, body, now.UnixMicro())
	})
}

// Waiting counts the events that r has not had yet.
func (r Receiver) Waiting(tx *sqldb.Tx) (int, error) {
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM deliveries WHERE receiver = ?`, r.id)
}

// Deliver sends r the events that are due, each at least once. It stops at the
// first that fails, which is tried again later.
func (r Receiver) Deliver(ctx context.Context, db *sqldb.DB, clock func() time.Time) error {
	for {
		batch, err := r.lease(ctx, db, clock())
		if err != nil || len(batch) == 0 {
			return err
		}
		var failure error
		sent := 0
		for ; sent < len(batch); sent++ {
			if failure = r.post(ctx, batch[sent], clock()); failure != nil {
				break
			}
		}
		settleCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		err = db.Write(settleCtx, func(tx *sqldb.Tx) error { return r.settle(tx, batch, sent, clock()) })
		cancel()
		if failure != nil {
			outlook := "it will be tried again"
			if batch[sent].attempts+1 >= maxAttempts {
				outlook = "it is given up"
			}
			failure = fmt.Errorf("event %s to %s: %w; %s", batch[sent].id, r.host, failure, outlook)
		}
		if err = errors.Join(failure, err); err != nil {
			return err
		}
	}
}

func (r Receiver) lease(ctx context.Context, db *sqldb.DB, now time.Time) (batch []delivery, err error) {
	due, err := sqldb.Read(ctx, db, func(tx *sqldb.Tx) (bool, error) {
		return sqldb.Exists(tx, `SELECT id FROM deliveries WHERE receiver = ? AND due <= ? LIMIT 1`, r.id, now.UnixMicro())
	})
	if err != nil || !due {
		return nil, err
	}
	scan := sqldb.Fields(func(d *delivery) []any { return []any{&d.user, &d.id, &d.body, &d.attempts} })
	batch, err = sqldb.Write(ctx, db, func(tx *sqldb.Tx) ([]delivery, error) {
		return sqldb.All(tx, scan, `UPDATE deliveries SET due = ? WHERE (user_id, id, receiver) IN (
			SELECT user_id, id, receiver FROM deliveries WHERE receiver = ? AND due <= ? ORDER BY due LIMIT ?`+tx.SkipLocked()+`
		) RETURNING user_id, id, body, attempts`, now.Add(leaseTime).UnixMicro(), r.id, now.UnixMicro(), batchSize)
	})
	// An event that the receiver keeps refusing must not hold up the others.
	slices.SortStableFunc(batch, func(a, b delivery) int { return cmp.Compare(a.attempts, b.attempts) })
	return batch, err
}

// settle deletes the sent events, puts off the one after them, and hands back the rest.
func (r Receiver) settle(tx *sqldb.Tx, batch []delivery, sent int, now time.Time) error {
	const row = ` WHERE user_id = ? AND id = ? AND receiver = ?`
	for i, d := range batch {
		wait := firstWait
		if i == sent {
			wait = min(firstWait<<min(d.attempts, 16), longestWait)
			d.attempts++
		}
		var err error
		if i < sent || d.attempts >= maxAttempts {
			err = tx.Exec(`DELETE FROM deliveries`+row, d.user, d.id, r.id)
		} else {
			err = tx.Exec(`UPDATE deliveries SET attempts = ?, due = ?`+row, d.attempts, now.Add(wait).UnixMicro(), d.user, d.id, r.id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
