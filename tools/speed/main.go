// Command speed measures a remrag binary from outside: how one user's costs
// grow with their history, and how many durable writes it takes. With -users it
// measures two replicas on servers under load.
//
//	go build -o remrag . && go run ./tools/speed ./remrag
package main

import (
	"bufio"
	"bytes"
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
	sizes := flag.String("sizes", "1000,10000,100000", "messages of the one user; blank skips this part")
	writing := flag.Duration("writes", 10*time.Second, "how long 16 clients write; 0 skips this part")
	users := flag.Int("users", 0, "instead, load two replicas on the servers that the environment names with this many users")
	loading := flag.Duration("load", time.Minute, "how long 32 clients keep up the load of -users")
	cacheMB := flag.Int("cache-mb", 64, "each replica's cache under the load of -users; small, so that it fills")
	filling := flag.Int("fill", 0, "instead, fill the store in the folder given as the argument with this many messages, with synthetic vectors")
	beside := flag.Int("neighbour", 0, "instead, time a small user beside one who sends, imports, exports and forgets this many messages")
	imports := flag.Int("imports", 0, "instead, compare importing this many statements with ten times as many")
	sleeps := flag.Int("sleeps", 0, "instead, compare a small sleep and a write beside this many messages with the same beside 1,000")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: speed [-sizes N,N] [-writes DURATION] [-neighbour N] [-imports N] [-sleeps N] [-users N [-load DURATION] [-cache-mb N]] BINARY, or speed -fill N FOLDER")
	}
	if *filling > 0 {
		set, err := generate(*filling)
		if err == nil {
			err = fill(flag.Arg(0), set, *filling)
		}
		if err != nil {
			log.Fatal(err)
		}
		return
	}
	if *beside > 0 {
		if err := measureNeighbour(flag.Arg(0), *beside); err != nil {
			log.Fatal(err)
		}
		return
	}
	if *imports > 0 || *sleeps > 0 {
		if err := measureCosts(flag.Arg(0), *imports, *sleeps); err != nil {
			log.Fatal(err)
		}
		return
	}
	if *users > 0 {
		if err := measureLoad(store{binary: flag.Arg(0)}, *users, *cacheMB, *loading); err != nil {
			log.Fatal(err)
		}
		return
	}
	if err := run(flag.Arg(0), *sizes, *writing); err != nil {
		log.Fatal(err)
	}
}

func run(binary, sizes string, writing time.Duration) error {
	scratch, err := os.MkdirTemp("", "remrag-speed")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	var first []figure
	for size := range strings.FieldsFuncSeq(sizes, func(r rune) bool { return r == ',' }) {
		n, err := strconv.Atoi(size)
		if err != nil {
			return fmt.Errorf("-sizes: %w", err)
		}
		figures, err := measureGrowth(store{binary, filepath.Join(scratch, size)}, n)
		if err != nil {
			return err
		}
		if first == nil {
			first = figures
		}
		fmt.Printf("%d messages, and the ratio to the first size\n", n)
		for i, f := range figures {
			fmt.Printf("  %-44s %9.2f %7.2fx\n", f.name, f.value, f.value/first[i].value)
		}
	}
	if writing == 0 {
		return nil
	}
	return measureWrites(store{binary, filepath.Join(scratch, "writes")}, writing)
}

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
