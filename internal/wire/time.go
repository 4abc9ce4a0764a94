package wire

import (
	"fmt"
	"strings"
	"time"
)

var timeLayouts = []string{
	"2006-01-02T15:04:05.999999999Z07:00",
	"2006-01-02T15:04:05.999999999Z0700",
	"2006-01-02T15:04:05.999999999Z07",
	"2006-01-02T15:04:05.999999999",
	"2006-01-02T15:04Z07:00",
	"2006-01-02T15:04",
	"2006-01-02",
}

// ParseTime reads an RFC 3339 time, or a shorter form of one. A time without
// an offset is in zone.
func ParseTime(s string, zone *time.Location) (time.Time, error) {
	clean := strings.ToUpper(strings.TrimSpace(s))
	if !strings.Contains(clean, "T") {
		clean = strings.Replace(clean, " ", "T", 1)
	}
	// In a URL's query an unescaped plus sign arrives as a space.
	if strings.Count(clean, " ") == 1 {
		clean = strings.NewReplacer(" +", "+", " -", "-", " Z", "Z", " ", "+").Replace(clean)
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, clean, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("cannot read %.40q as a time; write it like 2025-03-01T09:30:00+01:00 or 2025-03-01", s)
}
