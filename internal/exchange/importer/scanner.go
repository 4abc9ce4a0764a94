package importer

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// errLong means that a JSON value goes on past the limit.
var errLong = errors.New("the value is too long")

// A scanner cuts a stream of JSON into values without parsing them. Unlike
// json.Decoder it counts lines, and bounds the memory that a value can take.
type scanner struct {
	r    io.Reader
	buf  []byte
	pos  int
	line int
	err  error // why the stream has ended
}

// fill reads on, keeping what lies from pos on, and reports whether it got anything.
func (s *scanner) fill() bool {
	if s.pos > 0 {
		s.buf, s.pos = s.buf[:copy(s.buf, s.buf[s.pos:])], 0
	}
	s.buf = slices.Grow(s.buf, sniffBytes)
	for s.err == nil {
		var n int
		n, s.err = s.r.Read(s.buf[len(s.buf):cap(s.buf)])
		if s.buf = s.buf[:len(s.buf)+n]; n > 0 {
			return true
		}
	}
	return false
}

// peek skips white space, and returns the next byte or the stream's error.
func (s *scanner) peek() (byte, error) {
	for s.pos < len(s.buf) || s.fill() {
		switch c := s.buf[s.pos]; c {
		case '\n':
			s.line++
		case ' ', '\t', 0x1a: // the last is how DOS ends a file
		case byteOrderMark[0]: // where files were joined
			for len(s.buf)-s.pos < len(byteOrderMark) && s.fill() {
			}
			if !bytes.HasPrefix(s.buf[s.pos:], []byte(byteOrderMark)) {
				return c, nil
			}
			s.pos += len(byteOrderMark) - 1
		default:
			return c, nil
		}
		s.pos++
	}
	return 0, s.err
}

// accept skips c if it comes next.
func (s *scanner) accept(c byte) bool {
	next, err := s.peek()
	if err == nil && next == c {
		s.pos++
	}
	return err == nil && next == c
}

// value returns the value that peek has found, which is valid until the next
// call. A broken one is returned as far as it makes sense, for the parser to
// refuse. With errLong it returns the start, and consumes nothing.
func (s *scanner) value(limit int) ([]byte, error) {
	var (
		n, depth          int
		inString, escaped bool
		last              byte // the last byte outside strings that is not white space
	)
	for s.pos+n < len(s.buf) || s.fill() {
		if n > limit {
			return s.buf[s.pos : s.pos+n], errLong
		}
		for _, c := range s.buf[s.pos+n:] {
			n++
			switch {
			case inString && c == '\n':
				return s.take(n - 1), nil
			case escaped:
				escaped = false
			case inString:
				if escaped, inString = c == '\\', c != '"'; !inString && depth == 0 {
					return s.take(n), nil
				}
			case depth == 0 && n > 1 && (c <= ' ' || c == ',' || c == ']' || c == '}'):
				return s.take(n - 1), nil
			case c <= ' ':
			case (c == '{' || c == '[') && depth > 0 && last != '[' && last != ',' && last != ':':
				return s.take(n), nil
			case c == '{' || c == '[':
				depth, last = depth+1, c
			case c == '}' || c == ']':
				if depth, last = depth-1, c; depth <= 0 {
					return s.take(n), nil
				}
			default:
				inString, last = c == '"', c
			}
		}
	}
	if !errors.Is(s.err, io.EOF) {
		return nil, s.err
	}
	return s.take(n), nil
}

func (s *scanner) take(n int) []byte {
	value := s.buf[s.pos : s.pos+n]
	s.pos, s.line = s.pos+n, s.line+bytes.Count(value, []byte{'\n'})
	return value
}
