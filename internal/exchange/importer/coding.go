package importer

import (
	"maps"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

// maxTodoText is how much is kept of an agent's list of to-dos.
const maxTodoText = 4 * maxToolText

// Placed notes in a turn's metadata the folder and the branch that it was said on, where they are known.
func Placed(turn memory.Message, folder, branch string) memory.Message {
	place := map[string]any{work.FolderField: folder, work.BranchField: branch}
	maps.DeleteFunc(place, func(_ string, value any) bool { return value == "" || value == "HEAD" })
	if maps.Copy(place, turn.Metadata); len(place) > 0 {
		turn.Metadata = place
	}
	return turn
}

// shortOutput keeps the start of a long output, its end, and the errors between them.
func shortOutput(output string) string {
	if output = strings.TrimSpace(redact.WithoutPrivate(output, nil)); len(output) <= maxToolText {
		return output
	}
	const gap = "\n…\n"
	head := opening(output, maxToolText/5)
	kept := head + gap
	for _, line := range work.Errors(output) {
		if len(kept)+len(line) < maxToolText*3/5 && !strings.Contains(head+output[len(output)-maxToolText/4:], line) {
			kept = strings.TrimSuffix(kept, "…\n") + line + gap
		}
	}
	tail := output[len(output)-(maxToolText-len(kept)):]
	if cut := strings.IndexByte(tail, '\n'); cut >= 0 && cut < len(tail)/3 {
		tail = tail[cut+1:]
	}
	return kept + strings.ToValidUTF8(tail, "")
}
