package memory

import "time"

// Growth is how what a user has stored now came about. What was erased is in no point.
type Growth struct {
	Points []GrowthPoint `json:"points" doc:"Oldest first. The last is the store as it stands."`
	Sleeps []time.Time   `json:"sleeps" doc:"The now of each sleep whose report is kept, unless it was undone. Oldest first."`
}

// A GrowthPoint is the size of each layer at one time. Messages count from when
// they were said, and what is derived from when its sources were.
type GrowthPoint struct {
	Time        time.Time `json:"time"`
	Sessions    int       `json:"sessions" doc:"Those begun by then."`
	Messages    int       `json:"messages"`
	Archived    int       `json:"archived" doc:"Each counts from the last sleep that took part of it."`
	Facts       int       `json:"facts" doc:"Those that held then."`
	Summaries   int       `json:"summaries" doc:"Each counts from the first sleep after its first source."`
	Procedures  int       `json:"procedures" doc:"Each counts from when it was told, or done for the second time."`
	Edges       int       `json:"edges" doc:"Distinct relations in the graph."`
	SaidChars   int       `json:"said_chars" doc:"The length of all messages as they were said."`
	ActiveChars int       `json:"active_chars" doc:"The length of the text that the indexes cover."`
}
