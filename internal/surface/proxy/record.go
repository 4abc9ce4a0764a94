package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"
)

// maxReplyBytes is the longest reply that is stored. A stream takes some hundred bytes a token.
const maxReplyBytes = 64 << 20

// record stores a call's new turns now, and the reply once it has passed. The client waits for neither.
func (p *Proxy) record(c *call, response *http.Response) {
	write := func(store func(context.Context) error) {
		p.jobs.start(c.owner(), true, store, func(err error) {
			if err != nil {
				p.cfg.Logger.Warn("could not store a turn that passed the proxy; it is stored if the client sends it again", "error", err)
			}
		})
	}
	h := &history{call: c, handled: p.handled, now: p.cfg.Clock()}
	write(h.storeRequest)

	header, body := response.Header.Clone(), &copier{ReadCloser: response.Body}
	body.end = sync.OnceFunc(func() {
		write(func(ctx context.Context) error {
			r, err := c.replyIn(header, body.copy.Bytes())
			if err != nil {
				return err
			}
			return h.storeReply(ctx, r)
		})
	})
	response.Body = body
}

// replyIn reads a reply. One that was cut short has no turns.
func (c *call) replyIn(header http.Header, body []byte) (reply, error) {
	switch {
	case len(body) > maxReplyBytes:
		return reply{}, errors.New("the reply is over 64 MB")
	case header.Get("Content-Encoding") != "" && header.Get("Content-Encoding") != "identity":
		return reply{}, errors.New("the reply is compressed in a way that was not asked for")
	case strings.HasPrefix(header.Get("Content-Type"), "text/event-stream"):
		return c.stream(func(yield func(gjson.Result) bool) {
			for event, err := range sse.Read(bytes.NewReader(body), &sse.ReadConfig{MaxEventSize: maxReplyBytes}) {
				if err != nil || !yield(gjson.Parse(event.Data)) {
					return
				}
			}
		}), nil
	case json.Valid(body):
		return c.reply(gjson.ParseBytes(body)), nil
	}
	return reply{}, errors.New("the reply was cut short, or is not JSON")
}

// A copier keeps what is read of a body, and calls end once there is no more.
type copier struct {
	io.ReadCloser
	copy bytes.Buffer
	end  func()
}

func (c *copier) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	if n > 0 && c.copy.Len() <= maxReplyBytes {
		c.copy.Write(p[:n])
	}
	if err != nil {
		c.end()
	}
	return n, err
}

func (c *copier) Close() error {
	c.end()
	return c.ReadCloser.Close()
}
