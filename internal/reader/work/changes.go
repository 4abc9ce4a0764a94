package work

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
)

// A FileChange is a turn that changed a file.
type FileChange struct {
	Path, Asked, Outcome string
	Time                 time.Time
	Sources              []string
}

// Changes returns the turns that changed a file, the latest first.
func (s *Session) Changes(is func(path string) bool) (changes []FileChange) {
	var request *step
	for _, turn := range s.turns() {
		// A bare assent leaves the earlier request standing.
		if turn[0].isPrompt() && (request == nil || len(text.ContentTerms(turn[0].Text)) > 2) {
			request = turn[0]
		}
		files := each.Where(s.files(turn), is)
		if files == nil {
			continue
		}
		last := turn[len(turn)-1]
		change := FileChange{Path: files[0], Time: last.Time, Sources: sources(request, last)}
		if request != nil {
			change.Asked = start(request.Text, askedChars)
		}
		told := []*step{last}
		if !last.isReply() {
			told = each.Where(turn, (*step).isReply)
		}
		change.Outcome = gist(sentencesIn(told), baseName(files[0])+" "+change.Asked, explanationChars)
		changes = slices.Insert(changes, 0, change)
	}
	return changes
}

// option finds the letter or number that a line of a list starts with.
var option = regexp.MustCompile(`(?i)^[\s*#-]*(?:option )?(\w)[.):*]`)

// Proposal returns what the prompt with an id answers: the option that it
// names by letter or number, or else the end of the reply before it.
func (s *Session) Proposal(id string) string {
	i := slices.IndexFunc(s.steps, func(s *step) bool { return s.ID == id })
	if i < 1 || !s.steps[i-1].isReply() {
		return ""
	}
	offer, words := s.steps[i-1].Text, text.Words(s.steps[i].Text)
	for line := range strings.Lines(offer) {
		// Amid other words, "a" is no choice.
		if label := option.FindStringSubmatch(strings.ToLower(line)); label != nil && slices.Contains(words, label[1]) && (label[1] != "a" || words[len(words)-1] == "a") {
			return start(line, askedChars)
		}
	}
	sentences := sentencesOf(offer)
	return start(strings.Join(sentences[max(0, len(sentences)-2):], " "), askedChars)
}
