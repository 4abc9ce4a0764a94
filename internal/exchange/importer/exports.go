package importer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

type chatGPTNode struct {
	Parent  string `json:"parent"`
	Message *struct {
		Author struct {
			Role string `json:"role"`
		} `json:"author"`
		// Recipient is "all", or else the tool that the message calls.
		Recipient  string          `json:"recipient"`
		CreateTime json.RawMessage `json:"create_time"`
		UpdateTime json.RawMessage `json:"update_time"`
		Content    struct {
			Type  string          `json:"content_type"`
			Parts json.RawMessage `json:"parts"`
			Text  string          `json:"text"`
			// These hold the user's custom instructions.
			Profile      string `json:"user_profile"`
			Instructions string `json:"user_instructions"`
		} `json:"content"`
		Metadata struct {
			Hidden bool `json:"is_visually_hidden_from_conversation"`
		} `json:"metadata"`
	} `json:"message"`
}

// liveBranch returns the ids from the root down to leaf. It stops at a loop.
func liveBranch(leaf string, parent func(id string) (string, bool)) (branch []string) {
	seen := map[string]bool{}
	for id := leaf; !seen[id]; {
		above, exists := parent(id)
		if !exists {
			break
		}
		seen[id], branch, id = true, append(branch, id), above
	}
	slices.Reverse(branch)
	return branch
}

// A conversation gives its turns their session and title, and a time where they lack one.
type conversation struct {
	*file
	source, session string
	metadata        map[string]any
	last            time.Time
}

func (f *file) beginConversation(source string, o object) (*conversation, error) {
	f.recognize(source)
	c := &conversation{file: f, source: source, session: o.text("id", "conversationid", "uuid")}
	title := opening(o.text("title", "name"), maxToolText)
	if title != "" {
		c.metadata = map[string]any{"title": title}
	}
	var err error
	c.last, err = f.firstTime(o.get("createtime", "createdat"), o.get("updatetime", "updatedat"))
	c.session = cmp.Or(c.session, title)
	return c, err
}

// firstTime returns when something was created, or else when it was last changed.
func (f *file) firstTime(created, updated json.RawMessage) (time.Time, error) {
	spelled, _ := scalar(created)
	if when, err := f.timeOf("create_time", spelled); err != nil || !when.IsZero() {
		return when, err
	}
	spelled, _ = scalar(updated)
	return f.timeOf("update_time", spelled)
}

// add stores m, which has its text and perhaps an action.
func (c *conversation) add(id, role string, created, updated json.RawMessage, m memory.Message) error {
	if !c.last.IsZero() {
		updated = nil // the turn before is nearer the truth
	}
	said, err := c.firstTime(created, updated)
	if err != nil {
		return err
	}
	if !said.IsZero() {
		c.last = said
	}
	m.Session, m.Time, m.Metadata = c.session, c.last, c.metadata
	var known bool
	if m.Role, known = roleOf(role); !known {
		c.skip("message of an unknown role", 1)
		return nil
	}
	if id != "" {
		// Ids repeat between conversations where one was branched from another.
		m.ID = c.source + ":" + c.session + "/" + id
	}
	return c.addTurn(c.Place, m)
}

// readChatGPT reads the branch of a conversation that was on the screen.
func (f *file) readChatGPT(o object) error {
	c, err := f.beginConversation(formatChatGPT, o)
	if err != nil {
		return err
	}
	var nodes map[string]chatGPTNode
	if err := parse("mapping", o["mapping"], &nodes); err != nil {
		return err
	}
	leaf := o.text("currentnode")
	if _, exists := nodes[leaf]; !exists && len(nodes) > 0 {
		leaf = newestLeaf(nodes)
		f.warn("some conversations do not say which branch was on the screen, so their newest was taken")
	}
	branch := liveBranch(leaf, func(id string) (string, bool) {
		node, exists := nodes[id]
		return node.Parent, exists
	})
	f.skip(skipBranch, len(nodes)-len(branch))
	for _, id := range branch {
		m := nodes[id].Message
		switch {
		case m == nil:
			f.skip(skipNoText, 1)
		case m.Metadata.Hidden || m.Content.Profile+m.Content.Instructions != "":
			f.skip(skipHidden, 1)
		default:
			turn := memory.Message{Text: cmp.Or(chatGPTText(TextOf(m.Content.Parts)), m.Content.Text)}
			if m.Author.Role == "assistant" && m.Recipient != "" && m.Recipient != "all" {
				turn.Action, turn.Text = m.Recipient, describeCall(m.Recipient, quoted(turn.Text))
			}
			if err := c.add(id, m.Author.Role, m.CreateTime, m.UpdateTime, turn); err != nil {
				return err
			}
		}
	}
	return nil
}

var chatGPTMark = pattern("\ue200([^\ue200-\ue202]*)\ue202?([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]")

// chatGPTText puts for each of ChatGPT's marks the name or the link's title that it shows. Citations and widgets show none.
func chatGPTText(text string) string {
	return chatGPTMark().ReplaceAllStringFunc(text, func(mark string) string {
		match := chatGPTMark().FindStringSubmatch(mark)
		shown, _, _ := strings.Cut(match[2], "\ue202")
		var fields []any
		switch kind := match[1]; {
		case strings.HasSuffix(kind, "entity") && json.Unmarshal([]byte(shown), &fields) == nil && len(fields) > 0:
			shown, _ = fields[min(1, len(fields)-1)].(string)
		case kind != "entity" && kind != "url" && kind != "link_title" && kind != "video":
			return ""
		}
		return shown
	})
}

// withoutEnclosed returns text less each part that runs from an opening mark to its closing one.
func withoutEnclosed(text, opening, closing string) string {
	var kept strings.Builder
	for {
		before, rest, _ := strings.Cut(text, opening)
		_, after, closed := strings.Cut(rest, closing)
		if !closed {
			return kept.String() + text
		}
		kept.WriteString(before)
		text = after
	}
}

func newestLeaf(nodes map[string]chatGPTNode) (leaf string) {
	isParent := map[string]bool{}
	for _, node := range nodes {
		isParent[node.Parent] = true
	}
	newest := -1.0
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		var created float64
		for at, steps := id, 0; created == 0 && steps < maxDepth; at, steps = nodes[at].Parent, steps+1 {
			if m := nodes[at].Message; m != nil {
				_ = json.Unmarshal(m.CreateTime, &created) // without a time, its parent's counts
			}
		}
		if !isParent[id] && created >= newest {
			leaf, newest = id, created
		}
	}
	return leaf
}

type claudeMessage struct {
	UUID      string          `json:"uuid"`
	Parent    string          `json:"parent_message_uuid"`
	Sender    string          `json:"sender"`
	Text      string          `json:"text"`
	Content   json.RawMessage `json:"content"`
	CreatedAt json.RawMessage `json:"created_at"`
	UpdatedAt json.RawMessage `json:"updated_at"`
}

func (f *file) readClaude(o object) error {
	c, err := f.beginConversation(formatClaude, o)
	if err != nil {
		return err
	}
	var messages []claudeMessage
	if err := parse("chat_messages", o["chat_messages"], &messages); err != nil {
		return err
	}
	live := liveMessages(messages)
	f.skip(skipBranch, len(messages)-len(live))
	return each.Try(live, func(m claudeMessage) error {
		return c.add(m.UUID, m.Sender, m.CreatedAt, m.UpdatedAt, memory.Message{Text: m.said()})
	})
}

var claudePlaceholder = pattern("\\s*(?:```\\s*)?This block is not supported on your current device yet\\.(?:\\s*```)?")

// said returns the text of a message's blocks. Its own text is a rendering of all of them, with reasoning and placeholders.
func (m claudeMessage) said() string {
	blocks, _ := blocksOf(m.Content) // content of another shape leaves the rendering
	text := joinText(blocks)
	if text == "" && !slices.ContainsFunc(blocks, func(b block) bool { return b.Type != "" && b.Type != "text" }) {
		text = m.Text
	}
	return claudePlaceholder().ReplaceAllString(text, "")
}

// liveMessages returns the branch that ends in the last message, if all name their parents.
func liveMessages(messages []claudeMessage) []claudeMessage {
	if len(messages) < 2 {
		return messages
	}
	byID := each.By(messages, func(m claudeMessage) string { return m.UUID })
	isLinked := func(m claudeMessage) bool { return m.Parent != "" && byID[m.Parent].UUID != "" }
	isLoose := func(m claudeMessage) bool { return !isLinked(m) && (m.Parent == "" || m.Parent != messages[0].Parent) }
	if !slices.ContainsFunc(messages, isLinked) || slices.ContainsFunc(messages[1:], isLoose) {
		return messages
	}
	return each.Found(liveBranch(messages[len(messages)-1].UUID, func(id string) (string, bool) {
		m, exists := byID[id]
		return m.Parent, exists
	}), byID)
}
