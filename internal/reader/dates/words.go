package dates

import "strings"

// lookup classifies a lower-case word. A switch needs no table at start-up and
// allocates nothing.
func lookup(word []byte) (kind, int) {
	switch string(word) {
	case "the":
		return the, 0
	case "of":
		return of, 0
	case "in":
		return in, 0
	case "on":
		return on, 0
	case "from":
		return from, 0
	case "between":
		return between, 0
	case "since":
		return since, 0
	case "and":
		return and, 0
	case "to", "until", "till", "through", "thru":
		return to, 0
	case "before":
		return before, 0
	case "after":
		return after, 0
	case "now":
		return now, 0
	case "every", "each":
		return every, 0
	case "half":
		return half, 0
	case "conversation", "conversations", "discussion", "discussions", "chat", "chats", "session", "sessions", "talks":
		return talk, 0
	case "ago", "back":
		return ago, 0
	case "during", "by", "around", "throughout", "for":
		return during, 0
	case "morning", "afternoon", "evening", "night":
		return daytime, 0
	case "did", "was", "were", "had", "went", "got", "saw", "met", "took", "made", "came", "bought", "left", "began", "said", "told":
		return pastWord, 0
	case "will", "ll", "shall", "going", "gonna", "plan", "plans", "planning", "upcoming", "due", "scheduled", "booked", "hope", "want", "starts", "let":
		return willWord, 0
	case "last", "previous":
		return shift, -1
	case "this":
		return shift, 0
	case "next":
		return shift, 1
	case "past":
		return rolling, -1
	case "coming":
		return rolling, 1
	case "early", "beginning", "start":
		return part, 0
	case "mid", "middle":
		return part, 1
	case "late", "end":
		return part, 2
	case "couple":
		return vague, 2
	case "few":
		return vague, 3
	case "several":
		return vague, 4
	case "yesterday":
		return nearDay, -1
	case "today", "tonight":
		return nearDay, 0
	case "tomorrow":
		return nearDay, 1
	case "a", "an":
		return count, 1
	case "day", "days":
		return unit, oneDay
	case "week", "weeks":
		return unit, oneWeek
	case "weekend", "weekends":
		return unit, oneWeekend
	case "fortnight", "fortnights":
		return unit, oneFortnight
	case "month", "months":
		return unit, oneMonth
	case "quarter", "quarters":
		return unit, oneQuarter
	case "year", "years":
		return unit, oneYear
	case "decade", "decades":
		return unit, oneDecade
	case "monday", "mon":
		return weekday, 0
	case "tuesday", "tue", "tues":
		return weekday, 1
	case "wednesday", "wed":
		return weekday, 2
	case "thursday", "thu", "thur", "thurs":
		return weekday, 3
	case "friday", "fri":
		return weekday, 4
	case "saturday", "sat":
		return weekday, 5
	case "sunday", "sun":
		return weekday, 6
	case "january", "jan":
		return month, 1
	case "february", "feb":
		return month, 2
	case "march", "mar":
		return month, 3
	case "april", "apr":
		return month, 4
	case "may":
		return month, 5
	case "june", "jun":
		return month, 6
	case "july", "jul":
		return month, 7
	case "august", "aug":
		return month, 8
	case "september", "sep", "sept":
		return month, 9
	case "october", "oct":
		return month, 10
	case "november", "nov":
		return month, 11
	case "december", "dec":
		return month, 12
	case "spring":
		return season, 3
	case "summer":
		return season, 6
	case "autumn", "fall":
		return season, 9
	case "winter":
		return season, 12
	case "q1":
		return quarter, 1
	case "q2":
		return quarter, 2
	case "q3":
		return quarter, 3
	case "q4":
		return quarter, 4
	}
	found := numerals[string(word)]
	return found.kind, found.value
}

// numerals holds the numbers in words that a date is counted in.
var numerals = func() map[string]token {
	table := map[string]token{"thirty": {kind: count, value: 30}, "thirtieth": {kind: ordinal, value: 30}}
	for k, words := range map[kind]string{
		count: "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty",
		ordinal: "first second third fourth fifth sixth seventh eighth ninth tenth " +
			"eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth",
	} {
		for i, word := range strings.Fields(words) {
			table[word] = token{kind: k, value: i + 1}
		}
	}
	return table
}()
