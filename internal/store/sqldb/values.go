package sqldb

import (
	"bytes"
	"encoding/json"
	"time"
)

// SplitTime returns a time as it is stored: Unix microseconds, and its offset
// from UTC in seconds.
func SplitTime(t time.Time) (micros int64, offset int) {
	_, offset = t.Zone()
	return t.UnixMicro(), offset
}

// JoinTime reverses [SplitTime].
func JoinTime(micros int64, offset int) time.Time {
	if offset == 0 {
		return time.UnixMicro(micros).UTC()
	}
	return time.UnixMicro(micros).In(time.FixedZone("", offset))
}

// ToJSON returns v as the text of a column. An empty list or map is "".
func ToJSON(v any) (string, error) {
	b, err := json.Marshal(v)
	if s := string(b); err == nil && s != "null" && s != "[]" && s != "{}" {
		return s, nil
	}
	return "", err
}

// FromJSON reverses [ToJSON]. Numbers of unknown type keep all their digits.
func FromJSON(column string, v any) error {
	if column == "" {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader([]byte(column)))
	decoder.UseNumber()
	return decoder.Decode(v)
}
