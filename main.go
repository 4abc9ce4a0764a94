// Command remrag is a memory engine for AI agents.
package main

import (
	"os"

	"github.com/rem-rag/remrag/internal/surface/cli"
)

func main() { os.Exit(cli.Main()) }
