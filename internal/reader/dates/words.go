package dates

import "strings"

// lexicon holds the lower-case words that a date is made of, or known by.
var lexicon = func() map[string]token {
	table := map[string]token{}
	// add gives each group of synonyms the next value, from first on.
	add := func(k kind, first int, groups ...string) {
		for i, synonyms := range groups {
			for word := range strings.FieldsSeq(synonyms) {
				table[word] = token{kind: k, value: first + i}
			}
		}
	}
	for k, synonyms := range map[kind]string{
		the: "the", of: "of", in: "in", on: "on", from: "from", between: "between", since: "since", and: "and",
		before: "before", after: "after", now: "now", half: "half",
		to:       "to until till through thru",
		every:    "every each",
		talk:     "conversation conversations discussion discussions chat chats session sessions talks",
		ago:      "ago back",
		during:   "during by around throughout for",
		daytime:  "morning afternoon evening night",
		pastWord: "did was were had went got saw met took made came bought left began said told",
		willWord: "will ll shall going gonna plan plans planning upcoming due scheduled booked hope want starts let",
	} {
		add(k, 0, synonyms)
	}
	add(shift, -1, "last previous", "this", "next")
	add(rolling, -1, "past")
	add(rolling, 1, "coming")
	add(part, 0, "early beginning start", "mid middle", "late end")
	add(vague, 2, "couple", "few", "several")
	add(nearDay, -1, "yesterday", "today tonight", "tomorrow")
	add(unit, oneDay, "day days", "week weeks", "weekend weekends", "fortnight fortnights", "month months", "quarter quarters", "year years", "decade decades")
	add(weekday, 0, "monday mon", "tuesday tue tues", "wednesday wed", "thursday thu thur thurs", "friday fri", "saturday sat", "sunday sun")
	add(month, 1, "january jan", "february feb", "march mar", "april apr", "may", "june jun",
		"july jul", "august aug", "september sep sept", "october oct", "november nov", "december dec")
	for i, synonyms := range []string{"spring", "summer", "autumn fall", "winter"} {
		add(season, 3+3*i, synonyms)
	}
	add(quarter, 1, "q1", "q2", "q3", "q4")
	add(count, 1, "one a an", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
		"eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty")
	add(count, 30, "thirty")
	add(ordinal, 1, "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
		"eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth", "seventeenth", "eighteenth", "nineteenth", "twentieth")
	add(ordinal, 30, "thirtieth")
	return table
}()
