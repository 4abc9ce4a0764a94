// Command speed measures a remrag binary from outside: how one user's costs
// grow with their history, and how many durable writes it takes.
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
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: speed [-sizes N,N] [-writes DURATION] BINARY")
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
