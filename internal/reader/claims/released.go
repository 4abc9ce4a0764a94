package claims

import (
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// comparable returns c or, if it is from the first release and so has no attribute
// and no value, a copy with those that its plain wording gives. A later claim can
// then replace it although its message has not been read again.
func (c *Claim) comparable() *Claim {
	if c.Attribute != "" || c.Kind == memory.FactCommitment {
		return c
	}
	read := *c
	s := reader.Plainly(memory.Message{Text: c.Text, Origin: memory.OriginNote}).Statements
	if read.Attribute = memory.AttributeOther; len(s) == 1 && s[0].Kept() {
		read.Attribute, read.Value, read.About = s[0].Attribute, value(c.Text, s[0].Values), s[0].About
	}
	return &read
}
