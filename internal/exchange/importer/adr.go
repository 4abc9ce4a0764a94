package importer

import (
	"cmp"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// A decisionRecord is what the top of an ADR says of it, in Nygard's form or in MADR's.
type decisionRecord struct{ status, date string }

var (
	decisionHeading = pattern(`(?im)^#{1,3} +(?:\d\.? +)?Decision(?: Outcome)?:? *$`)
	// recordField matches the status or the date on a line, in a list or in a table, and recordSection under a heading.
	recordField   = pattern(`(?im)^[-*+_| ]*(status|date)[*_ ]*[:|][*_ ]*([^|\n]*)`)
	recordSection = pattern(`(?im)^#{2,3} +(status|date):?([^\n]*(?:\n[^#\n][^\n]*|\n)*)`)
	recordHeading = pattern(`(?i)^(?:status|date)(?::.*)?$`)
	optionHeading = pattern(`(?i)\b(?:options|alternatives)\b`)

	endedStatus    = pattern(`(?im)(?:^|[.,;(] *)\W*(?:super[sc]eded|deprecated|rejected|obsolete|withdrawn|replaced)\b`)
	proposedStatus = pattern(`(?i)^\W*(?:proposed|draft)\b[^\n]*$`)
	markdownLink   = pattern(`\[([^\]]*)\]\([^)]*\)`)
)

// findDecisionRecord knows an ADR by its heading "Decision" and its status.
func findDecisionRecord(head string, front map[string]string) (record decisionRecord, found bool) {
	if !decisionHeading().MatchString(head) {
		return record, false
	}
	fields := map[string]string{"status": front["status"], "date": front["date"]}
	for _, match := range append(recordField().FindAllStringSubmatch(head, -1), recordSection().FindAllStringSubmatch(head, -1)...) {
		name := strings.ToLower(match[1])
		fields[name] = cmp.Or(fields[name], strings.Trim(markdownLink().ReplaceAllString(match[2], "$1"), " \n*_"))
	}
	return decisionRecord{opening(fields["status"], maxSessionName), cmp.Or(timeWithin(fields["date"]), timeWithin(fields["status"]))}, fields["status"] != ""
}

// standing says what the record's statements count for.
func (r decisionRecord) standing() claims.Document {
	switch {
	case endedStatus().MatchString(r.status):
		return claims.Superseded
	case proposedStatus().MatchString(r.status):
		return claims.Proposed
	}
	return claims.Dated
}

// addRecordNote emits a note of an ADR. Unless that is in force its status is in
// the text, so that a change of status corrects what an earlier import stored.
func (n *notes) addRecordNote(m memory.Message) error {
	standing := n.record.standing()
	inForce, decides := standing == claims.Dated, n.headingNew && decisionHeading().MatchString("# "+n.heading)
	if decides {
		n.headingNew = false
	} else {
		m.Text = n.underHeading(m.Text)
	}
	switch {
	case n.options > 0:
		standing = claims.Proposed
	case inForce && decides:
		standing = claims.Decided
	}
	if !inForce {
		m.Text += "\n\n> Status: " + strings.Join(strings.Fields(n.record.status), " ")
	}
	if m.Metadata = map[string]any{claims.DocumentKey: string(standing), "status": n.record.status}; m.Time.IsZero() {
		m.Time = n.onDisk.modified
	}
	return each.Try(Split(m, n.maxText), func(part memory.Message) error { return n.add(n.start, part, Correct) })
}
