package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/rem-rag/remrag/internal/exchange/importer"
)

// geminiEvents are Gemini CLI's own names of events. Its PreCompress comes before every call of the model, and is of no use.
var geminiEvents = map[string]string{"BeforeAgent": promptSubmit, geminiTool: toolSuccess, "AfterAgent": stop}

const geminiTool = "AfterTool"

// translate turns an event of Codex's or Gemini CLI's into Claude Code's. Tools keep their names.
func (e *Event) translate() {
	switch name := geminiEvents[e.Name]; {
	case name != "":
		e.Native, e.Name, e.Reply = e.Name, name, e.GeminiReply
		if e.IsToolCall() {
			e.Input = importer.OwnArguments(e.Tool, e.Input)
			e.translateGeminiResult()
		}
	case e.TurnID != "" && e.PromptID == "":
		if e.PromptID = e.TurnID; e.Name == toolSuccess {
			e.Input = importer.OwnArguments(e.Tool, e.Input)
			e.translateCodexResult()
		}
	}
}

var (
	geminiFrame = regexp.MustCompile(`^(?:<untrusted_context>\n)?(?:Output: (?:\(empty\))?)?|\n</untrusted_context>$`)
	// geminiTrailer is the lines that follow a command's output. An exit code is given only if it is not 0.
	geminiTrailer = regexp.MustCompile(`(?:\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*)+$`)
	geminiFailure = regexp.MustCompile(`\n(?:Exit Code: -?[1-9]|Signal: \w)`)
)

func (e *Event) translateGeminiResult() {
	var result struct {
		LLMContent json.RawMessage
		Error      *struct{ Message string }
	}
	_ = json.Unmarshal(e.Response, &result) // a result of another shape has no text
	text := geminiFrame.ReplaceAllString(importer.TextOf(result.LLMContent), "")
	trailer := geminiTrailer.FindString(text)
	if text = strings.TrimSuffix(text, trailer); result.Error != nil {
		text = cmp.Or(result.Error.Message, text)
	}
	e.setResult(text, result.Error != nil || geminiFailure.MatchString(trailer))
}

// translateCodexResult finds out whether a command failed, which Codex's event does not say but its transcript does.
func (e *Event) translateCodexResult() {
	text := importer.TextOf(e.Response)
	if header, exit := importer.CodexHeader(text); exit != "" && strings.HasSuffix(header, "Output:\n") {
		e.setResult(text[len(header):], exit != "0")
		return
	}
	if e.Tool != "Bash" {
		return
	}
	type ending struct {
		ID       string `json:"id"`
		CallID   string `json:"call_id"`
		ExitCode *int   `json:"exit_code"`
	}
	e.Unsure = true
	for line := range bytes.Lines(e.transcriptEnd()) {
		var entry struct {
			Payload struct {
				ending
				Item ending
			}
		}
		if !bytes.Contains(line, []byte(e.CallID)) || json.Unmarshal(line, &entry) != nil {
			continue
		}
		if end := cmp.Or(entry.Payload.Item, entry.Payload.ending); end.ExitCode != nil && cmp.Or(end.CallID, end.ID) == e.CallID {
			e.Unsure = false
			e.setResult(text, *end.ExitCode != 0)
		}
	}
}

func (e *Event) setResult(text string, failed bool) {
	if e.Response, _ = json.Marshal(text); failed { // a string cannot fail
		e.Name, e.Native = toolFailure, cmp.Or(e.Native, e.Name)
	}
}

// transcriptEndBytes is how much of a transcript is looked through.
const transcriptEndBytes = 4 << 20

// transcriptEnd returns the end of the session's transcript, or nothing if it has none yet.
func (e Event) transcriptEnd() []byte {
	file, err := os.Open(e.Transcript)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-transcriptEndBytes, io.SeekEnd) // it fails for a shorter file, which is then read whole
	end, _ := io.ReadAll(io.LimitReader(file, transcriptEndBytes))
	return end
}
