// Package webhook tells the operator's URLs of events, through an outbox in
// the record. Requests are signed as the Standard Webhooks specification says.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/store/ids"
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
