package mem0

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
)

const operatorNames = "eq, ne, in, nin, gt, gte, lt, lte, contains, icontains"

func isOperator(key string) bool { return slices.Contains(strings.Split(operatorNames, ", "), key) }

// meantAsOperator also takes in the spellings of other query languages, so that
// they are refused, and not read as keys of metadata that match nothing.
func meantAsOperator(key string) bool { return isOperator(key) || strings.IndexAny(key, "$<>=!") == 0 }

// operatorsOf spells out the short forms: a list means in, and a plain value eq.
func operatorsOf(value any) map[string]any {
	switch value := value.(type) {
	case map[string]any:
		return value
	case []any:
		return map[string]any{"in": value}
	}
	return map[string]any{"eq": value}
}

// A reading converts an operand to the type of its field.
type reading func(operand any) (any, error)

func asGiven(operand any) (any, error) { return operand, nil }

func asText(operand any) (any, error) {
	if _, ok := operand.(string); !ok {
		return nil, errors.New("want a string")
	}
	return operand, nil
}

func asName(operand any) (any, error) {
	if number, ok := operand.(json.Number); ok {
		return number.String(), nil
	}
	if s, ok := operand.(string); !ok || strings.TrimSpace(s) == "" {
		return nil, errors.New(`want an id, or "*" for any`)
	}
	return operand, nil
}

// A day is a date without a time, which stands for all of that day in UTC.
type day time.Time

func asTime(operand any) (any, error) {
	if s, ok := operand.(string); ok {
		if start, err := time.Parse(time.DateOnly, s); err == nil {
			return day(start), nil
		}
	}
	var m moment
	data, err := json.Marshal(operand)
	if err == nil {
		err = m.UnmarshalJSON(data)
	}
	return m.Time, err
}

// compare reads the operators of one field. get returns nil where a memory lacks it.
func (p *parser) compare(path string, value any, read reading, get func(*record) any) (filter, error) {
	operators := operatorsOf(value)
	if len(operators) == 0 {
		return filter{}, valid.Errorf(path, "it has no operator; use one of %s", operatorNames)
	}
	var tests []func(any) bool
	for _, operator := range slices.Sorted(maps.Keys(operators)) {
		list, _ := operators[operator].([]any)
		if err := p.count(path, 1+len(list)); err != nil {
			return filter{}, err
		}
		test, err := testOf(operator, operators[operator], read)
		if err != nil {
			return filter{}, valid.Errorf(path, "%v", err)
		}
		tests = append(tests, test)
	}
	return filter{admits: func(r *record) bool {
		value := get(r)
		return !slices.ContainsFunc(tests, func(test func(any) bool) bool { return !test(value) })
	}}, nil
}

func testOf(operator string, operand any, read reading) (func(any) bool, error) {
	switch {
	case !isOperator(operator):
		return nil, fmt.Errorf("the operator %.40q is unknown; use one of %s", operator, operatorNames)
	case operator == "ne" || operator == "nin":
		test, err := testOf(map[string]string{"ne": "eq", "nin": "in"}[operator], operand, read)
		return func(value any) bool { return !test(value) }, err
	case operator == "in":
		return testAmong(operand, read)
	case operator == "eq" && operand == "*":
		return func(value any) bool { return value != nil }, nil
	case operator == "eq" && operand == nil:
		return func(value any) bool { return value == nil }, nil
	}
	operand, err := read(operand)
	if err != nil {
		return nil, err
	}
	switch operator {
	case "eq":
		return func(value any) bool { return equal(value, operand) }, nil
	case "contains":
		return func(value any) bool { return contains(value, operand, func(s string) string { return s }) }, nil
	case "icontains":
		return func(value any) bool { return contains(value, operand, strings.ToLower) }, nil
	}
	signs := map[string][]int{"gt": {1}, "gte": {0, 1}, "lt": {-1}, "lte": {-1, 0}}[operator]
	return func(value any) bool {
		sign, ok := order(value, operand)
		return ok && slices.Contains(signs, sign)
	}, nil
}

// testAmong passes a value that is in a list, or a list that shares an item with it.
func testAmong(operand any, read reading) (func(any) bool, error) {
	given, ok := operand.([]any)
	if !ok {
		return nil, errors.New("in and nin want a list")
	}
	choices, err := each.TryMap(given, read)
	if err != nil {
		return nil, err
	}
	chosen := func(value any) bool {
		return slices.ContainsFunc(choices, func(choice any) bool { return equal(value, choice) })
	}
	return func(value any) bool {
		items, _ := value.([]any)
		return chosen(value) || slices.ContainsFunc(items, chosen)
	}, nil
}

func contains(value, operand any, fold func(string) string) bool {
	part, isText := operand.(string)
	switch value := value.(type) {
	case string:
		return isText && strings.Contains(fold(value), fold(part))
	case []any:
		return slices.ContainsFunc(value, func(item any) bool {
			s, ok := item.(string)
			return equal(item, operand) || ok && isText && fold(s) == fold(part)
		})
	}
	return false
}

func equal(value, operand any) bool {
	if sign, ok := order(value, operand); ok {
		return sign == 0
	}
	return reflect.DeepEqual(value, operand)
}

// order compares two values, if they are of one ordered type.
func order(value, operand any) (sign int, ok bool) {
	switch operand := operand.(type) {
	case string:
		s, ok := value.(string)
		return strings.Compare(s, operand), ok
	case json.Number:
		n, ok := value.(json.Number)
		return compareNumbers(n, operand), ok
	case time.Time:
		t, ok := value.(time.Time)
		return t.Compare(operand), ok
	case day:
		t, ok := value.(time.Time)
		return t.Truncate(24 * time.Hour).Compare(time.Time(operand)), ok
	}
	return 0, false
}

// compareNumbers keeps apart large ids that are one float.
func compareNumbers(a, b json.Number) int {
	if x, err := a.Int64(); err == nil {
		if y, err := b.Int64(); err == nil {
			return cmp.Compare(x, y)
		}
	}
	x, _ := a.Float64() // out of range is an infinity, which still compares
	y, _ := b.Float64()
	return cmp.Compare(x, y)
}
