package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// answerWait is how long requests still have for their answers once input has ended.
	answerWait = time.Second
	// cancelWait is how long they then have to stop.
	cancelWait = 250 * time.Millisecond
)

// ServeStdio answers caller's requests until in or ctx ends.
func ServeStdio(ctx context.Context, cfg Config, caller Caller, in io.Reader, out io.Writer) error {
	conn := &lineConn{out: out, incoming: make(chan jsonrpc.Message), closed: make(chan struct{}), answered: make(chan struct{}, 1), open: map[jsonrpc.ID]bool{}}
	session, err := newServer(cfg).Connect(caller.attach(ctx), conn, nil)
	if err != nil {
		return err
	}
	read, over := make(chan error, 1), make(chan error, 1)
	go func() { read <- conn.readLines(in) }()
	go func() { over <- session.Wait() }()
	select {
	case err = <-over:
		return err
	case err = <-read:
		conn.awaitAnswers()
	case <-ctx.Done():
	}
	_ = conn.Close() // never fails; it cancels the requests that are left
	select {
	case failure := <-over:
		return cmp.Or(err, failure)
	case <-time.After(cancelWait):
	}
	return err
}

// A lineConn is the stdio transport: one JSON-RPC message to a line. The SDK's
// own ends the session at the first bad line, and drops the requests that were
// piped in just before the end of input.
type lineConn struct {
	incoming  chan jsonrpc.Message
	closed    chan struct{}
	closeOnce sync.Once

	writeMu sync.Mutex
	out     io.Writer

	openMu   sync.Mutex
	open     map[jsonrpc.ID]bool // requests without an answer
	answered chan struct{}
}

func (c *lineConn) Connect(context.Context) (sdk.Connection, error) { return c, nil }
func (c *lineConn) SessionID() string                               { return "" }

func (c *lineConn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return nil
}

func (c *lineConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *lineConn) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err == nil {
		err = c.writeLine(line)
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		c.openMu.Lock()
		delete(c.open, response.ID)
		c.openMu.Unlock()
		select {
		case c.answered <- struct{}{}:
		default:
		}
	}
	return err
}

func (c *lineConn) writeLine(line []byte) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	_, err := c.out.Write(append(line, '\n'))
	return err
}

func (c *lineConn) awaitAnswers() {
	deadline := time.After(answerWait)
	for {
		c.openMu.Lock()
		open := len(c.open)
		c.openMu.Unlock()
		if open == 0 {
			return
		}
		select {
		case <-c.answered:
		case <-deadline:
			return
		}
	}
}

func (c *lineConn) readLines(in io.Reader) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= maxMessageBytes {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err := c.accept(line); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if line = nil; err != nil {
			return fmt.Errorf("read stdin: %w", err)
		}
	}
}

// accept hands a line to the session, or answers it with an error.
func (c *lineConn) accept(line []byte) error {
	if len(line) > maxMessageBytes {
		return c.refuse(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is over the limit of %d MB; send less", maxMessageBytes>>20))
	}
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) == 0 {
		return nil
	}
	if !json.Valid(line) {
		return c.refuse(jsonrpc.CodeParseError, "the line is not JSON; send one JSON-RPC message to a line")
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		return c.refuse(jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message; batches are not supported")
	}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		c.openMu.Lock()
		c.open[request.ID] = true
		c.openMu.Unlock()
	}
	select {
	case c.incoming <- message:
	case <-c.closed:
	}
	return nil
}

func (c *lineConn) refuse(code int, reason string) error {
	return c.writeLine(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, reason))
}
