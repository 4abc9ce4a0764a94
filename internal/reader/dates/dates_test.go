package dates

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// wednesday is 13 March 2024.
var wednesday = time.Date(2024, 3, 13, 15, 0, 0, 0, time.UTC)

// Each case is a text and its mentions, as "phrase=first day..last day".
var cases = [][2]string{
	{"I had it off yesterday.", "yesterday=2024-03-12"},
	{"the day before yesterday", "the day before yesterday=2024-03-11"},
	{"Last night and this morning", "Last night=2024-03-12|this morning=2024-03-13"},
	{"last week", "last week=2024-03-04..2024-03-10"},
	{"the week before last", "the week before last=2024-02-26..2024-03-03"},
	{"last weekend", "last weekend=2024-03-09..2024-03-10"},
	{"this past weekend", "this past weekend=2024-03-09..2024-03-10"},
	{"next month", "next month=2024-04-01..2024-04-30"},
	{"in the past 3 days", "the past 3 days=2024-03-10..2024-03-13"},
	{"next Friday, last Wednesday", "next Friday=2024-03-15|last Wednesday=2024-03-06"},
	{"We met on Friday", "Friday=2024-03-08"},
	{"We will meet on Monday", "Monday=2024-03-18"},
	{"Tuesday last week", "Tuesday last week=2024-03-05"},
	{"3 weeks ago", "3 weeks ago=2024-02-18..2024-02-24"},
	{"a couple of days ago", "a couple of days ago=2024-03-10..2024-03-12"},
	{"two years ago", "two years ago=2022-01-01..2022-12-31"},
	{"I'll go in ten days", "in ten days=2024-03-23"},
	{"in May 2023", "May 2023=2023-05-01..2023-05-31"},
	{"What did I do in June?", "June=2023-06-01..2023-06-30"},
	{"We are going in June", "June=2024-06-01..2024-06-30"},
	{"May last year", "May last year=2023-05-01..2023-05-31"},
	{"on 8 May, 2023 and Oct. 3rd 2022", "8 May, 2023=2023-05-08|Oct. 3rd 2022=2022-10-03"},
	{"the 29th of February", "the 29th of February=2024-02-29"},
	{"Friday, 3 May 2024", "Friday, 3 May 2024=2024-05-03"},
	{"the first week of June 2023", "the first week of June 2023=2023-06-01..2023-06-07"},
	{"it was the last week of June", "the last week of June=2023-06-24..2023-06-30"},
	{"the second Sunday of May 2024", "the second Sunday of May 2024=2024-05-12"},
	{"the Friday before 15 July 2023", "the Friday before 15 July 2023=2023-07-14"},
	{"the weekend before 17 July 2023", "the weekend before 17 July 2023=2023-07-15..2023-07-16"},
	{"the end of the month", "the end of the month=2024-03-21..2024-03-31"},
	{"mid-June 2022", "mid-June 2022=2022-06-11..2022-06-20"},
	{"last summer", "last summer=2023-06-01..2023-08-31"},
	{"last March", "last March=2023-03-01..2023-03-31"},
	{"the winter of 2021", "the winter of 2021=2021-12-01..2022-02-28"},
	{"Q2 2023", "Q2 2023=2023-04-01..2023-06-30"},
	{"in 2019", "2019=2019-01-01..2019-12-31"},
	{"since 2023", "since 2023=2023-01-01..2024-03-13"},
	{"from 2019 to 2021", "2019 to 2021=2019-01-01..2021-12-31"},
	{"between August 11 and August 15 2021", "August 11 and August 15 2021=2021-08-11..2021-08-15"},
	{"from November to February 2022", "November to February 2022=2021-11-01..2022-02-28"},
	{"May 3-5, 2023", "May 3-5, 2023=2023-05-03..2023-05-05"},
	{"2024-03-01T09:00Z, 25/12/2020, 1.2.2021", "2024-03-01T09=2024-03-01|25/12/2020=2020-12-25|1.2.2021=2021-02-01"},
	{"We met on May eighth", "May eighth=2023-05-08"},
	{"the twenty-fifth of June 2023", "the twenty-fifth of June 2023=2023-06-25"},
	{"It will be on March thirty first", "March thirty first=2024-03-31"},
	{"twenty-one days ago", "twenty-one days ago=2024-02-21"},
	{"The party is on the 23rd", "the 23rd=2024-03-23"},
	{"We met on the 23rd at noon", "the 23rd=2024-02-23"},
	{"It is due on the 5th.", "the 5th=2024-04-05"},
	{"Friday the 22nd", "Friday the 22nd=2024-03-22"},
	{"I live on the 3rd floor, and won on the 2nd try", ""},
	{"He was knocked out in the 3rd. I came 2nd. That was the 4th.", ""},
	{"You may first ask, and I may second that", ""},
	{"I may march in the sun. These 3 may help. This may fall.", ""},
	{"every Friday, on Mondays, my last day, I swim in summer", ""},
	{"I built it in 3 days for 2000 dollars", ""},
	{"I spoke to April about port 2020", ""},
	{"30 February 2023, 3/4/2021, v1.2.3", ""},
}

func show(text string, found []Mention) string {
	var all []string
	for _, m := range found {
		first, last := m.From.Format(time.DateOnly), m.To.AddDate(0, 0, -1).Format(time.DateOnly)
		if last != first {
			first += ".." + last
		}
		all = append(all, fmt.Sprintf("%s=%s", text[m.Start:m.End], first))
	}
	return strings.Join(all, "|")
}

func TestFind(t *testing.T) {
	for _, c := range cases {
		if got := show(c[0], Find(c[0], wednesday)); got != c[1] {
			t.Errorf("Find(%q) = %q, want %q", c[0], got, c[1])
		}
	}
}

func TestFindToward(t *testing.T) {
	for text, want := range map[string][2]string{
		"on Friday":                {"Friday=2024-03-08", "Friday=2024-03-15"},
		"what was set for June 3?": {"June 3=2023-06-03", "June 3=2024-06-03"},
		"on the 23rd":              {"the 23rd=2024-02-23", "the 23rd=2024-03-23"},
		"yesterday":                {"yesterday=2024-03-12", "yesterday=2024-03-12"},
	} {
		if got := [2]string{show(text, FindToward(text, wednesday, -1)), show(text, FindToward(text, wednesday, 1))}; got != want {
			t.Errorf("%q back and ahead = %q, want %q", text, got, want)
		}
	}
}

func TestTalksAgo(t *testing.T) {
	for text, want := range map[string]int{
		"three conversations ago": 3, "What came up 2 chats ago?": 2, "a couple of sessions ago": 2, "the time before last": 2, "the chat before last": 2,
		"last time": 0, "3 days ago": 0, "the week before last": 0, "two chats": 0, "": 0,
	} {
		if got := TalksAgo(text); got != want {
			t.Errorf("TalksAgo(%q) = %d, want %d", text, got, want)
		}
	}
}

func TestDaysBeginInTheSpeakersOffset(t *testing.T) {
	ref, _ := time.Parse(time.RFC3339, "2025-11-04T00:20:00+13:00")
	found := Find("I signed the lease today, as planned on 1 May 2025", ref)
	if len(found) != 2 || found[0].From.Format(time.RFC3339) != "2025-11-04T00:00:00+13:00" {
		t.Fatalf("got %v", found)
	}
	if !found[0].Relative || found[1].Relative {
		t.Errorf("only the first is relative: %v", found)
	}
}

func FuzzFind(f *testing.F) {
	for _, c := range cases {
		f.Add(c[0], int32(0))
	}
	f.Fuzz(func(t *testing.T, text string, hours int32) {
		end := 0
		for _, m := range Find(text, wednesday.Add(time.Duration(hours%1e6)*time.Hour)) {
			if m.Start < end || m.End <= m.Start || m.End > len(text) || !m.From.Before(m.To) {
				t.Fatalf("bad mention %+v in %q", m, text)
			}
			end = m.End
		}
	})
}

func BenchmarkFind(b *testing.B) {
	text := "Thanks! I went to the pottery class last Friday with my sister, and we made a bowl that I really like."
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Find(text, wednesday)
	}
}
