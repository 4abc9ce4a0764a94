package importer

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

const (
	// maxTitleLines is how far down a header is looked for.
	maxTitleLines = 30
	// maxRow bounds what a quote that is never closed can swallow.
	maxRow = 8 << 20
)

// A table is where a CSV file's header stands, and what it says.
type table struct {
	line      int
	separator rune
	header    []string
	known     int // how many of its columns give fields
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// findTable looks for the line that names a text column and the most others.
// Unless the file is named as CSV, one known column is only enough on the first line.
func findTable(head string, namedCSV bool) (best table, found bool) {
	lines := strings.SplitN(head, "\n", maxTitleLines+1)
	for i, line := range lines[:min(len(lines), maxTitleLines)] {
		for _, separator := range ",;\t|" {
			header, err := newCSVReader(strings.NewReader(line), separator).Read()
			if err != nil {
				continue
			}
			fields, _ := assign(header)
			_, hasText := fields["text"]
			if hasText && (len(fields) > best.known || len(fields) == best.known && i+1 == best.line && len(header) > len(best.header)) {
				best = table{line: i + 1, separator: separator, header: header, known: len(fields)}
			}
		}
	}
	isProse := slices.ContainsFunc(best.header, func(name string) bool { return len(strings.Fields(name)) > 3 })
	isPlain := best.line == 1 && !isProse && (len(best.header) > 1 || fold(best.header[0]) == "text")
	return best, best.known > 1 || best.known == 1 && (namedCSV || isPlain)
}

func (f *file) readCSV(text io.Reader, t table) error {
	f.recognize(formatCSV)
	lines := bufio.NewReader(text)
	for range t.line {
		if _, err := lines.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	room := 0
	rows := newCSVReader(readerFunc(func(p []byte) (int, error) {
		if room < 0 {
			return 0, memory.Errorf(memory.ErrTooLarge, "csv", "a row is over the limit of %d MB; look for a quote that is not closed", maxRow>>20)
		}
		n, err := lines.Read(p)
		room -= n
		return n, err
	}), t.separator)
	columns := f.columnsOf(t.header)
	for f.Line = t.line; ; {
		room = maxRow
		row, err := rows.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			f.Line = t.line + broken.StartLine
			return valid.Errorf("csv", "%v; put such a cell in quotes, and double the quotes within it", broken.Err)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		f.Line = t.line + line
		if err := f.readRow(row, t.header, columns); err != nil {
			return err
		}
	}
}

// columns holds the index of each field's column.
type columns struct {
	fields map[string]int
	order  []string
	date   int // of a column of dates beside one of clock times, or -1
}

func (f *file) columnsOf(header []string) columns {
	fields, others := assign(header)
	c := columns{fields: fields, order: slices.Sorted(maps.Keys(fields)), date: -1}
	for _, i := range others {
		if name := fold(header[i]); name == "date" {
			c.date = i
		} else if name != "" {
			f.ignore(header[i])
		}
	}
	return c
}

func (f *file) readRow(row, header []string, c columns) (err error) {
	for i := range row {
		if row[i], err = f.utf8Of(row[i]); err != nil {
			return err
		}
		row[i] = strings.TrimSpace(row[i])
	}
	repeatsHeader := len(header) > 1 && slices.EqualFunc(row, header, func(cell, name string) bool { return fold(cell) == fold(name) })
	if strings.Join(row, "") == "" || repeatsHeader {
		return nil
	}
	if len(row) > len(header) && strings.Join(row[len(header):], "") != "" {
		return valid.Errorf("csv", "the row has %d cells, but the header has %d; put a cell that holds the separator in quotes", len(row), len(header))
	}
	row = append(row, make([]string, max(0, len(header)-len(row)))...)
	if row[c.fields["text"]] == "" {
		f.skip("row without text", 1)
		return nil
	}
	var m memory.Message
	for _, field := range c.order {
		value := row[c.fields[field]]
		if field == "time" && c.date >= 0 && (value == "" || isClockAlone(value)) {
			value = row[c.date] + " " + value
		}
		if err := f.set(&m, field, value); err != nil {
			return err
		}
	}
	return f.add(f.Place, withSender(m), Refuse)
}
