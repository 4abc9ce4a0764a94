package procedural

import "time"

// Since returns, for each procedure in any project, when it was told or else
// when it was done for the second time.
func (b *Book) Since() (times []time.Time) {
	for _, e := range b.everywhere() {
		if e.Told || len(e.runs) < 2 {
			times = append(times, e.Time)
		} else {
			times = append(times, e.runs[1].last().time)
		}
	}
	return times
}
