package mem0

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
)

// parseObject reads an object from a URL's query. The Python client writes one
// there as str(dict), so that is read as well as JSON.
func parseObject(field, s string) (object map[string]any, err error) {
	if s == "" {
		return nil, nil
	}
	if !json.Valid([]byte(s)) {
		s, err = pythonToJSON(s)
	}
	if err != nil || !json.Valid([]byte(s)) || wire.Decode([]byte(s), &object) != nil {
		return nil, valid.Errorf(field, "it is not an object; write it as JSON")
	}
	return object, nil
}

// pythonToJSON rewrites the strings and constants of a Python literal.
func pythonToJSON(s string) (string, error) {
	constants := strings.NewReplacer("True", "true", "False", "false", "None", "null")
	var out strings.Builder
	for {
		start := strings.IndexAny(s, `'"`)
		if start < 0 {
			return out.String() + constants.Replace(s), nil
		}
		out.WriteString(constants.Replace(s[:start]))
		quote := s[start]
		var value strings.Builder
		for s = s[start+1:]; s == "" || s[0] != quote; {
			r, _, rest, err := strconv.UnquoteChar(s, quote)
			if err != nil {
				return "", errors.New("a string is broken")
			}
			value.WriteRune(r)
			s = rest
		}
		written, _ := json.Marshal(value.String()) // strings always marshal
		out.Write(written)
		s = s[1:]
	}
}
