// Command speed measures a remrag binary from outside: how one user's costs
// grow with their history, and how many durable writes it takes. With -users it
// measures two replicas on servers under load.
//
//	go build -o remrag . && go run ./tools/speed ./remrag
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	sizes := flag.String("sizes", "1000,10000,100000", "messages of the one user; blank skips this part")
	writing := flag.Duration("writes", 10*time.Second, "how long 16 clients write; 0 skips this part")
	histories := flag.String("histories", "", "instead, measure small work beside histories of these sizes, which are filled without a model")
	imports := flag.Int("imports", 0, "instead, compare importing this many statements with ten times as many")
	beside := flag.Int("neighbour", 0, "instead, time a small user beside one who sends, imports, exports and forgets this many messages")
	users := flag.Int("users", 0, "instead, load two replicas on the servers that the environment names with this many users")
	loading := flag.Duration("load", time.Minute, "how long 32 clients keep up the load of -users")
	cacheMB := flag.Int("cache-mb", 64, "each replica's cache under the load of -users; small, so that it fills")
	keep := flag.String("keep", "", "a folder in which -histories keeps its stores for the next run")
	flag.Parse()
	if flag.NArg() != 1 {
		return errors.New("usage: speed [FLAGS] BINARY; -help lists the flags")
	}
	dir, err := os.MkdirTemp("", "remrag-speed")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	scratch := store{flag.Arg(0), dir}
	switch {
	case *histories != "":
		kept := store{scratch.binary, cmp.Or(*keep, dir)}
		return compare(*histories, func(n int) ([]figure, error) { return measureHistory(kept, scratch, n) })
	case *imports > 0:
		return measureImports(scratch, *imports)
	case *beside > 0:
		return measureNeighbour(scratch.in("neighbour"), *beside)
	case *users > 0:
		return measureLoad(store{binary: scratch.binary}, *users, *cacheMB, *loading)
	}
	if err := compare(*sizes, func(n int) ([]figure, error) { return measureGrowth(scratch.in(n), n) }); err != nil || *writing == 0 {
		return err
	}
	return measureWrites(scratch.in("writes"), *writing)
}

// compare prints the figures of each of a list of sizes, against those of the first.
func compare(sizes string, measure func(messages int) ([]figure, error)) error {
	var first []figure
	for size := range strings.FieldsFuncSeq(sizes, func(r rune) bool { return r == ',' }) {
		n, err := strconv.Atoi(size)
		if err != nil {
			return fmt.Errorf("a list of sizes: %w", err)
		}
		figures, err := measure(n)
		if err != nil {
			return err
		}
		if first == nil {
			first = figures
		}
		fmt.Printf("%d messages, and the ratio to the first size\n", n)
		for i, f := range figures[:min(len(figures), len(first))] {
			fmt.Printf("  %-44s %9.2f %7.2fx\n", f.name, f.value, f.value/first[i].value)
		}
	}
	return nil
}

// A store is a scratch folder and the binary under test.
type store struct{ binary, dir string }

// in returns the store in a subfolder.
func (s store) in(name ...any) store {
	return store{s.binary, filepath.Join(s.dir, fmt.Sprint(name...))}
}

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
	if text, isText := out.(*string); isText {
		*text = string(data)
		return nil
	}
	return json.Unmarshal(data, out)
}

// metric returns one of the server's figures that has no labels.
func (s *server) metric(name string) (value float64, err error) {
	var all string
	if err = s.call("/metrics", nil, &all); err == nil {
		_, rest, _ := strings.Cut(all, "\n"+name+" ")
		_, err = fmt.Sscan(rest, &value)
	}
	return value, err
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
