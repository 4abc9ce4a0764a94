package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A store is a scratch folder and the binary under test.
type store struct{ binary, dir string }

func (s store) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Env = append(os.Environ(), "REMRAG_DATA="+s.dir, "REMRAG_SLEEP_EVERY=0", "REMRAG_LOG_FORMAT=json")
	return cmd
}

// A server is a running `remrag serve`.
type server struct {
	cmd    *exec.Cmd
	url    string
	client *http.Client
}

// serve starts a server on a free port, and waits until it is ready.
func (s store) serve() (*server, error) {
	cmd := s.command("serve", "--port", "0")
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	srv := &server{cmd: cmd, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	lines := bufio.NewScanner(log)
	for srv.url == "" && lines.Scan() {
		var entry struct{ URL string }
		if json.Unmarshal(lines.Bytes(), &entry) != nil {
			fmt.Fprintln(os.Stderr, lines.Text())
		}
		srv.url = entry.URL
	}
	go func() { _, _ = io.Copy(os.Stderr, log) }()
	for deadline := time.Now().Add(5 * time.Minute); srv.url != "" && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if srv.call("/readyz", nil, nil) == nil {
			return srv, nil
		}
	}
	srv.stop()
	return nil, errors.New("the server did not get ready")
}

// call sends a POST, or a GET if in is nil.
func (s *server) call(path string, in, out any) error {
	method, body := http.MethodGet, new(bytes.Buffer)
	if in != nil {
		method = http.MethodPost
		if err := json.NewEncoder(body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, s.url+path, body)
	if err != nil {
		return err
	}
	reply, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, data)
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(data, out)
}

// peakMB is the most memory that the process has held. It is 0 outside Linux.
func (s *server) peakMB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, _ = fmt.Sscan(rest, &kB)
	return kB * 1024 / 1e6
}

func (s *server) stop() {
	if s.cmd.Process.Signal(os.Interrupt) != nil {
		_ = s.cmd.Process.Kill()
	}
	_ = s.cmd.Wait()
}
