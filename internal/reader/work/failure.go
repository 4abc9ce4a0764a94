package work

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
)

const (
	maxErrors, errorChars = 6, 200
	// An error is told from others by at least leastErrorWords, and recurs if sameErrorShare of them do.
	leastErrorWords, sameErrorShare = 3, 0.75
)

// FailedMark, as its first line, says that an output is that of a failure where nothing else in it does.
const FailedMark = "(failed)"

var (
	// decoration is what terminals, task runners and CI put around a line.
	decoration = regexp.MustCompile(`\x1b\[[\d;]*m|^.*\d:\d\d\.\d+Z |^\[[\w:./ -]*[a-z][\w:./ -]*\] `)
	// errorLine is a line in which a compiler, linter, test runner or shell reports a failure.
	errorLine = regexp.MustCompile(`^(?:--- FAIL|FAIL\b|FAILED\b|ERROR\b|CONFLICT \(|[✕✗×●✖] |E {2,}\S|not ok \d|panic: |(?i:error|fatal)(?:\[\w+\]| \w*\d+)?: |` +
		`npm (?:ERR!|error) |ERR_\w+|Traceback \(|Exception in |thread '.*' .*panicked|g?make\S*: \*\*\* |[\w.:]+(?:Error|Exception)(?: \[\w+\])?: |` +
		`[^\s:]+\.\w+(?::\d+:\d+: |(?::\d+)+:? (?:- )?error|\(\d+,\d+\): error)|\d+:\d+ +error |\S+:(?: \S+:| line \d+:)* (?:command )?not found|` +
		`(?:=+ |Tests?: +|test result: FAILED.*; )?[1-9]\d* (?:(?:tests? )?failed|failing|issues:))`)
	// remark is about a line of a file. It tells of an error only beside one.
	remark     = regexp.MustCompile(`^[\w./-]+\.\w+:\d+: `)
	exitStatus = regexp.MustCompile(`^(?:Exit [cC]ode:?|Process exited with code) [1-9]|^` + regexp.QuoteMeta(FailedMark) + `$`)
)

// mayReport spares most lines the patterns, which are slow.
func mayReport(line string) bool {
	return strings.Contains(line, ": ") || strings.ContainsAny(line, "FE✕✗×●✖") || strings.Contains(line, "error") || strings.Contains(line, "fail") ||
		strings.Contains(line, "not ") || strings.Contains(line, "issues:") || strings.Contains(line, "panicked")
}

// Errors returns the lines of a program's output that report a failure, and only
// the telling ones if there are any. A pipe often hides the exit code, so it is not relied on.
func Errors(output string) []string {
	var found, remarks, last []string
	exited := false
	for line := range strings.Lines(output) {
		if line = strings.TrimSpace(line); strings.ContainsAny(line, "\x1b[Z") {
			line = strings.TrimSpace(decoration.ReplaceAllString(decoration.ReplaceAllString(line, ""), ""))
		}
		switch line = text.Clip(line, errorChars); {
		case line == "":
		case exitStatus.MatchString(line):
			exited = true
		case mayReport(line) && errorLine.MatchString(line):
			found = each.AppendNew(found[:min(len(found), 4*maxErrors)], line)
		case remark.MatchString(line):
			remarks = append(remarks[:min(len(remarks), maxErrors)], line)
		default:
			last = append(last[max(0, len(last)-1):], line)
		}
	}
	if found == nil && !exited {
		return nil
	}
	all := slices.Concat(found, remarks)
	found = each.Where(all, func(line string) bool { return telling(errorWords(line)) })
	if found == nil && exited {
		found = each.Where(last, func(line string) bool { return telling(errorWords(line)) })
	}
	if found == nil {
		found = all
	}
	return found[:min(len(found), maxErrors)]
}

// errorWords returns the words that stay the same when an error recurs, so neither numbers nor places.
func errorWords(line string) (words []string) {
	for field := range strings.FieldsSeq(line) {
		if file, test, found := strings.Cut(field, "::"); found && strings.Contains(file, ".") {
			field = test
		} else if parent, _, found := strings.Cut(field, "/"); found && isTestName(parent) {
			field = parent
		} else if strings.Contains(strings.Trim(field, "/"), "/") && !strings.ContainsAny(field, `'"`) || strings.Contains(field, ".") && strings.HasSuffix(field, ":") && strings.Count(field, ":") > 1 {
			continue
		}
		for word := range strings.FieldsFuncSeq(field, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }) {
			lower := strings.ToLower(word)
			if unicode.IsDigit(rune(word[0])) || text.IsStopword(lower) || slices.Contains([]string{"error", "err", "fail", "failed", "fatal", "e"}, lower) {
				continue
			}
			if !isIdentifier(word) {
				word = lower
			}
			words = each.AppendNew(words, word)
		}
	}
	return words
}

// isIdentifier reports whether a word is in camel or snake case, and so says more than others.
func isIdentifier(word string) bool {
	return strings.Contains(word, "_") || strings.ContainsFunc(word[1:], unicode.IsUpper) && strings.ContainsFunc(word, unicode.IsLower)
}

func isTestName(word string) bool {
	rest, found := strings.CutPrefix(word, "Test")
	if !found {
		rest, found = strings.CutPrefix(word, "test")
	}
	return found && len(rest) > 3 && (rest[0] == '_' || unicode.IsUpper(rune(rest[0]))) && !strings.Contains(rest, ".")
}

func telling(words []string) bool {
	return len(words)+min(1, each.Count(words, isIdentifier)) >= leastErrorWords || slices.ContainsFunc(words, isTestName)
}

// A Symptom is the words by which a failure is known again.
type Symptom map[string]bool

// SymptomOf returns that of error lines.
func SymptomOf(lines []string) Symptom {
	symptom := Symptom{}
	for _, words := range each.Where(each.Map(lines, errorWords), telling) {
		for _, word := range words {
			symptom[word] = true
		}
	}
	return symptom
}

// SymptomIn returns that of the errors in a prompt or an output or, if it shows none, of all its words.
func SymptomIn(said string) Symptom {
	if symptom := SymptomOf(Errors(said)); len(symptom) > 0 {
		return symptom
	}
	return SymptomOf([]string{said})
}

// Shared returns the words that two symptoms have in common, in no order.
func (s Symptom) Shared(other Symptom) (words []string) {
	for word := range s {
		if other[word] {
			words = append(words, word)
		}
	}
	return words
}

// Likeness is 0 for another failure, and otherwise grows with what the two share.
func (s Symptom) Likeness(other Symptom) float64 {
	words := s.Shared(other)
	shared, sameTest := len(words), slices.ContainsFunc(words, isTestName)
	if !sameTest && (!telling(words) || float64(shared) < sameErrorShare*float64(min(len(s), len(other)))) {
		return 0
	}
	return float64(shared) / float64(len(s)+len(other)-shared)
}
