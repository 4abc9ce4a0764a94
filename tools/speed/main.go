// Command speed measures a remrag binary from outside: how one user's costs
// grow with their history, and how many durable writes it takes. With -users it
// measures two replicas on servers under load.
//
//	go build -o remrag . && go run ./tools/speed ./remrag
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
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
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: speed [-sizes N,N] [-writes DURATION] [-users N [-load DURATION] [-cache-mb N]] BINARY")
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
