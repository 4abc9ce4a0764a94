package memory

// A ProfileQuery asks for a user's profile.
type ProfileQuery struct {
	User     string `json:"user"`
	Project  string `json:"project,omitempty" doc:"Adds that project's facts to those that have none."`
	MaxChars int    `json:"max_chars,omitempty" doc:"The prompt's budget in code points. The default is 1,000."`
}

// A Profile is a few lines on who someone is now. It changes only when their facts do.
type Profile struct {
	Prompt string `json:"prompt" doc:"The block to put in a system prompt. Empty if nothing is known."`
	Facts  []Fact `json:"facts" doc:"The facts that the prompt holds, the most important first."`
}
