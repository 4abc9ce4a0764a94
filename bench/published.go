package bench

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/memory"
)

// A sample is one element of a published file, which is of either layout.
type sample struct {
	locomoSample
	longMemEvalSample
}

type locomoSample struct {
	ID           string                     `json:"sample_id"`
	Conversation map[string]json.RawMessage `json:"conversation"`
	QA           []struct {
		Question string   `json:"question"`
		Answer   scalar   `json:"answer"`
		Evidence []string `json:"evidence"`
		Category int      `json:"category"`
	} `json:"qa"`
}

type longMemEvalSample struct {
	QuestionID string   `json:"question_id"`
	Type       string   `json:"question_type"`
	Question   string   `json:"question"`
	Answer     scalar   `json:"answer"`
	Date       string   `json:"question_date"`
	Dates      []string `json:"haystack_dates"`
	Sessions   [][]struct {
		Role      memory.Role `json:"role"`
		Content   string      `json:"content"`
		HasAnswer bool        `json:"has_answer"`
	} `json:"haystack_sessions"`
}

// A scalar is an answer, which both layouts give as a string or a number.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	return nil
}

var errLayout = errors.New("this is neither LoCoMo's nor LongMemEval's JSON; name one of those, or a set's folder")

func readPublished(path string) (*Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodePublished(bufio.NewReader(file))
}

func decodePublished(r io.Reader) (*Set, error) {
	decoder, set := json.NewDecoder(r), new(Set)
	if token, err := decoder.Token(); err != nil || token != json.Delim('[') {
		return nil, errLayout
	}
	for n := 1; decoder.More(); n++ {
		var s sample
		err := decoder.Decode(&s)
		switch {
		case err != nil:
		case s.Conversation != nil:
			err = s.locomoSample.addTo(set, cmp.Or(s.ID, fmt.Sprintf("conv-%d", n)))
		case s.Sessions != nil && s.QuestionID != "":
			err = s.longMemEvalSample.addTo(set)
		default:
			return nil, errLayout
		}
		if err != nil {
			return nil, fmt.Errorf("sample %d: %w", n, err)
		}
	}
	if _, err := decoder.Token(); err != nil {
		return nil, fmt.Errorf("the list of samples is cut short: %w", err)
	}
	return set, nil
}

// locomoKinds lacks category 5, whose questions have no answer in the chat.
var locomoKinds = map[int]string{1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}

// turnID also finds ids that are mistyped, or run together in one string.
var turnID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`D:?0*(\d+):0*(\d+)`) })

func (s locomoSample) addTo(set *Set, user string) error {
	known := map[string]bool{}
	var last time.Time
	for n := 1; s.Conversation["session_"+strconv.Itoa(n)] != nil; n++ {
		var date string
		var turns []struct {
			Speaker string `json:"speaker"`
			ID      string `json:"dia_id"`
			Text    string `json:"text"`
			Caption string `json:"blip_caption"`
		}
		name := "session_" + strconv.Itoa(n)
		err := errors.Join(json.Unmarshal(s.Conversation[name], &turns), json.Unmarshal(s.Conversation[name+"_date_time"], &date))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		began, err := time.Parse("3:04 pm on 2 January, 2006", date)
		if err != nil {
			return fmt.Errorf("%s_date_time: %w", name, err)
		}
		for i, t := range turns {
			if t.Caption != "" {
				t.Text += " [shares " + t.Caption + "]"
			}
			if last = began.Add(time.Duration(i) * 20 * time.Second); strings.TrimSpace(t.Text) != "" {
				known[t.ID] = true
				set.Messages = append(set.Messages, memory.Message{
					User: user, ID: user + "/" + t.ID, Session: "s" + strconv.Itoa(n), Role: memory.RoleUser, Speaker: t.Speaker, Time: last, Text: t.Text,
				})
			}
		}
	}
	for _, qa := range s.QA {
		q := Question{User: user, Kind: locomoKinds[qa.Category], Time: last.Add(24 * time.Hour), Text: qa.Question, Answer: string(qa.Answer)}
		for _, match := range turnID().FindAllStringSubmatch(strings.Join(qa.Evidence, " "), -1) {
			if id := "D" + match[1] + ":" + match[2]; known[id] {
				q.Evidence = append(q.Evidence, user+"/"+id)
			}
		}
		if q.Evidence = distinct(q.Evidence); q.Kind != "" && len(q.Evidence) > 0 {
			set.Questions = append(set.Questions, q)
		}
	}
	return nil
}

func (s longMemEvalSample) addTo(set *Set) (err error) {
	const layout = "2006/01/02 (Mon) 15:04"
	q := Question{User: s.QuestionID, Kind: s.Type, Text: s.Question, Answer: string(s.Answer)}
	if q.Time, err = time.Parse(layout, s.Date); err != nil {
		return fmt.Errorf("question_date: %w", err)
	}
	if len(s.Dates) != len(s.Sessions) {
		return fmt.Errorf("%d haystack_dates for %d haystack_sessions", len(s.Dates), len(s.Sessions))
	}
	var messages []memory.Message
	for n, turns := range s.Sessions {
		began, err := time.Parse(layout, s.Dates[n])
		if err != nil {
			return fmt.Errorf("haystack_dates: %w", err)
		}
		for i, t := range turns {
			if strings.TrimSpace(t.Content) == "" {
				continue
			}
			id := fmt.Sprintf("%s/%d.%d", q.User, n, i)
			messages = append(messages, memory.Message{
				User: q.User, ID: id, Session: "s" + strconv.Itoa(n), Role: t.Role, Time: began.Add(time.Duration(i) * time.Second), Text: t.Content,
			})
			if t.HasAnswer {
				q.Evidence = append(q.Evidence, id)
			}
		}
	}
	// An id that ends in _abs marks a question that the history does not answer.
	if len(q.Evidence) > 0 && !strings.HasSuffix(s.QuestionID, "_abs") {
		set.Messages, set.Questions = append(set.Messages, messages...), append(set.Questions, q)
	}
	return nil
}
