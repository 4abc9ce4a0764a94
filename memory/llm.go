package memory

// LLMUsage is a store's use of its language model, by all tenants together.
type LLMUsage struct {
	Model      string `json:"model"`
	MaxCalls   int    `json:"max_calls" doc:"The cap for one day in UTC."`
	CallsToday int    `json:"calls_today"`
	Calls      int    `json:"calls" doc:"All requests ever made, retries included."`
	Failures   int    `json:"failures" doc:"Calls that ended in an error or a refused reply."`

	InputTokens  int    `json:"input_tokens"`
	OutputTokens int    `json:"output_tokens"`
	Failure      string `json:"failure,omitempty" doc:"What went wrong with the last call, if anything."`
}
