package modelhub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/model/httpretry"
)

const (
	connectTimeout      = 4 * time.Second
	defaultStallTimeout = 30 * time.Second
	// rateWindow is the time over which Hugging Face counts requests, and so the longest that it asks anyone to wait.
	rateWindow   = 5 * time.Minute
	maxRedirects = 10
)

// ErrUnavailable marks a model that is not on disk and cannot be downloaded now.
var ErrUnavailable = errors.New("the model hub is unavailable")

func repoURL(m Model) string {
	return strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/") + "/" + m.Repo
}

func offline() bool {
	return slices.Contains([]string{"1", "on", "true", "yes"}, strings.ToLower(os.Getenv("HF_HUB_OFFLINE")))
}

// stallTimeout is how long a download may go without a byte.
func stallTimeout() time.Duration {
	if seconds, err := strconv.ParseFloat(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 3600) * float64(time.Second))
	}
	return defaultStallTimeout
}

// download puts f in folder, whole and verified or not at all. What arrives
// before a failure is kept for the next call. The caller holds the folder's lock.
func (h Hub) download(ctx context.Context, folder string, m Model, f File) error {
	if offline() {
		return fmt.Errorf("download %s: %w: HF_HUB_OFFLINE is set; unset it, or name a folder that holds the model", m.Repo, ErrUnavailable)
	}
	path := filepath.Join(folder, f.Name)
	partial := path + ".partial"
	_, err := os.Stat(partial)
	resumed := err == nil

	err = h.complete(ctx, partial, m, f)
	if errors.Is(err, ErrDamaged) && resumed {
		err = h.complete(ctx, partial, m, f) // the older bytes may have been the bad ones
	}
	var diskErr *fs.PathError
	status, answered := errors.AsType[*httpretry.StatusError](err)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return fmt.Errorf("download %s: %w", m.Repo, ctx.Err())
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("download %s: %w; check HF_ENDPOINT and any proxy", m.Repo, err)
	case errors.As(err, &diskErr):
		return fmt.Errorf("download %s: %w; free some space, or name another cache folder", m.Repo, err)
	case answered:
		return fmt.Errorf("download %s: %w: %s; %s, set HF_ENDPOINT to a mirror, or name a folder that holds the model",
			m.Repo, ErrUnavailable, status.Answer(), adviceFor(status.Status))
	default:
		return fmt.Errorf("download %s: %w: %w; check the network, set HF_ENDPOINT to a mirror, or name a folder that holds the model",
			m.Repo, ErrUnavailable, err)
	}
	if err := os.Rename(partial, path); err != nil {
		return fmt.Errorf("download %s: %w", m.Repo, err)
	}
	return h.verify(folder, m, f)
}

func adviceFor(status int) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "set HF_TOKEN to a token that it accepts"
	case http.StatusTooManyRequests:
		return "set HF_TOKEN for a higher limit"
	}
	return "try again later"
}

// complete extends the file at partial to all of f. It removes the file if that
// then fails its checksum.
func (h Hub) complete(ctx context.Context, partial string, m Model, f File) error {
	file, err := os.OpenFile(partial, os.O_CREATE|os.O_WRONLY, 0o644) //nolint:gosec // a public model, which other accounts may share
	if err != nil {
		return err
	}
	t := transfer{file: file, size: f.Size, url: repoURL(m) + "/resolve/" + m.Commit + "/" + f.Name, token: strings.TrimSpace(os.Getenv("HF_TOKEN"))}
	retrier := httpretry.Client{MaxDelay: rateWindow, Pace: h.pace}
	if h.Progress != nil {
		t.progress = func(done int64) { h.Progress("downloading "+m.Name()+"/"+f.Name, done, f.Size) }
		retrier.BeforeRetry = func(context.Context) error {
			h.Progress("waiting for the model hub", t.have, f.Size)
			return nil
		}
	}
	// A hub that cannot be reached is not waited for: a machine may be offline for good.
	err = retrier.Retry(ctx, func(error) bool { return false }, func() error { return t.run(ctx) })
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := checkSum(partial, f); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return nil
}

// A transfer appends the rest of a URL's bytes to a file.
type transfer struct {
	url, token string
	file       *os.File
	have, size int64
	progress   func(done int64)
}

// run makes requests for as long as each gets further than the last.
func (t *transfer) run(ctx context.Context) (err error) {
	if t.have, err = t.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	client := &http.Client{CheckRedirect: keepTokenHome, Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: 2 * connectTimeout,
		DisableKeepAlives:   true,
		DisableCompression:  true,
	}}
	for t.have < t.size {
		before := t.have
		if err := t.request(ctx, client); err != nil && t.have <= before {
			return err
		}
	}
	return nil
}

// keepTokenHome keeps the token from the hosts that the hub sends a download on to.
func keepTokenHome(req *http.Request, via []*http.Request) error {
	if len(via) == maxRedirects {
		return errors.New("too many redirects")
	}
	if home := via[0].URL; req.URL.Host != home.Host || req.URL.Scheme != home.Scheme {
		req.Header.Del("Authorization")
	}
	return nil
}

func (t *transfer) request(ctx context.Context, client *http.Client) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := stallTimeout()
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no data for %s", patience)) })
	defer watchdog.Stop()

	body, err := t.open(ctx, client)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = body.Close() }() // only read
	buffer := make([]byte, 256<<10)
	for t.have < t.size {
		n, readErr := body.Read(buffer[:min(int64(len(buffer)), t.size-t.have)])
		if _, err := t.file.WriteAt(buffer[:n], t.have); err != nil {
			return err
		}
		t.have += int64(n)
		if t.progress != nil {
			t.progress(t.have)
		}
		if readErr != nil && t.have < t.size {
			return fmt.Errorf("stopped after %d of %d bytes: %w", t.have, t.size, cmp.Or(context.Cause(ctx), readErr))
		}
		watchdog.Reset(patience)
	}
	return nil
}

// open returns the bytes from t.have on, and resets t.have if the server cannot resume.
func (t *transfer) open(ctx context.Context, client *http.Client) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, t.url, nil)
	if err != nil {
		return nil, errors.New("HF_ENDPOINT is not a URL")
	}
	if t.have > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", t.have))
	}
	if t.token != "" {
		req.Header.Set("Authorization", "Bearer "+t.token)
	}
	resp, err := client.Do(req)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		// After a redirect the URL is long and signed, so name only the host.
		return nil, fmt.Errorf("reach %s: %w", req.URL.Host, urlErr.Err)
	} else if err != nil {
		return nil, err
	}
	switch resp.StatusCode {
	case http.StatusPartialContent:
		return resp.Body, nil
	case http.StatusOK:
		t.have = 0
		return resp.Body, nil
	}
	_ = resp.Body.Close() // only read
	if resp.StatusCode == http.StatusUnauthorized && t.token != "" {
		t.token = "" // it may have expired, and the models are public
		return t.open(ctx, client)
	}
	return nil, httpretry.NewStatusError(req.URL.Host, resp, nil, "")
}
