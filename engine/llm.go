package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// LLM names an OpenAI-compatible endpoint that reads messages after the local reader,
// and writes summaries during sleep. While URL and Model are blank, no text is sent anywhere.
type LLM struct {
	URL, Model, APIKey string
	// MaxCalls caps the whole store's requests in a day, retries included. The default is 200.
	MaxCalls int
	// Timeout limits each request. The default is a minute.
	Timeout time.Duration
	// Schema has the endpoint hold each reply to a JSON Schema. Small models need that, and some endpoints refuse it.
	Schema bool
}

// SecondReader says what the [LLM] reads.
type SecondReader struct {
	// Reads is "unsure", the default, for what the local reader was unsure about, or "all".
	Reads string
	// Attributes are looked for beside the built-in ones. The local reader cannot tell where they may be, so any makes the default "all".
	Attributes []memory.CustomAttribute
}

// maxMeaningBytes bounds what an attribute adds to every request.
const maxMeaningBytes = 300

func (s SecondReader) check() error {
	err := valid.Choice("llm-reads", s.Reads, "unsure", "all")
	for i, a := range s.Attributes {
		switch {
		case !reader.CanBeAttribute(a.Name):
			return valid.Errorf("llm-attributes", "%.40q cannot name one; use up to 32 small letters, digits and underscores, and none of promise, done, task or step", a.Name)
		case slices.ContainsFunc(s.Attributes[:i], func(other memory.CustomAttribute) bool { return other.Name == a.Name }):
			return valid.Errorf("llm-attributes", "%s is named twice; give it once", a.Name)
		}
		err = cmp.Or(err, valid.Text("llm-attributes: what "+string(a.Name)+" means", a.Means, true, maxMeaningBytes))
	}
	return err
}

// newSecondReader returns nil if there is no LLM.
func (e *Engine) newSecondReader() *encoder.SecondReader {
	if e.llm == nil {
		return nil
	}
	s := e.cfg.SecondReader
	return &encoder.SecondReader{
		Encoder: e.encoder, LLM: e.llm, Accounts: e.llmAccounts(), Redactor: e.redactor, Attributes: s.Attributes,
		Everything: s.Reads == "all" || s.Reads == "" && len(s.Attributes) > 0,
	}
}

func (e *Engine) llmAccounts() llm.Accounts {
	return llm.Accounts{DB: e.db, Config: llm.Config(e.cfg.LLM), Now: e.now}
}

// countLLMUsage shows the whole store's usage, and so only to a view that no key narrows.
func (e *Engine) countLLMUsage(tx *sqldb.Tx, stats *memory.Stats) error {
	if e.llm == nil || e.access.Tenant != "" || e.access.User != "" {
		return nil
	}
	usage, err := e.llmAccounts().Totals(tx)
	stats.LLM = &usage
	return err
}

func (e *Engine) llmHealth(tx *sqldb.Tx, h *memory.Health) error {
	if e.llm == nil {
		return nil
	}
	usage, err := e.llmAccounts().Totals(tx)
	if h.Parts["llm"] = "ok"; usage.Failure != "" {
		h.Status, h.Parts["llm"] = "degraded", "its last call failed, so the local reader stands alone: "+usage.Failure
	}
	return err
}
