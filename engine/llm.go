package engine

import (
	"time"

	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// LLM names an OpenAI-compatible endpoint that proposes facts and writes
// summaries during sleep. While URL and Model are blank, no text is sent anywhere.
type LLM struct {
	URL, Model, APIKey string
	// MaxCalls caps the whole store's requests in a day, retries included. The default is 200.
	MaxCalls int
	// Timeout limits each request. The default is a minute.
	Timeout time.Duration
}

func (e *Engine) llmAccounts() llm.Accounts {
	return llm.Accounts{DB: e.db, Config: llm.Config(e.cfg.LLM), Now: e.now}
}

func (e *Engine) chooseLLM() (err error) {
	e.llm, err = llm.New(llm.Config(e.cfg.LLM), e.llmAccounts())
	return err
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
		h.Status, h.Parts["llm"] = "degraded", "its last call failed, and sleep went on without it: "+usage.Failure
	}
	return err
}
