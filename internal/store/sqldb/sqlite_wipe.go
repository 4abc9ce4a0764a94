package sqldb

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
)

// SQLite zeroes a row that is deleted. But when it moves rows between pages it
// leaves copies in their unused space, which a later deletion does not reach.
// So that space is wiped in every page before it goes from the log to the file.
// The file then holds live rows only, and an erasure need only empty the log.
// The layout is that of https://sqlite.org/fileformat2.html.

// maxWipedPages is the size up to which a page's first byte tells whether it is a b-tree's: 128 GB.
const maxWipedPages = 1 << 25

// wipePage zeroes the unused space of a b-tree's page, and reports whether any was not zero.
// The caller keeps pointer maps from it, whose first byte may be the same.
func wipePage(number int64, page []byte) (wiped bool) {
	header := 0
	if number == 1 {
		header = 100
	}
	field := func(at int) int { return int(binary.BigEndian.Uint16(page[at:])) }
	zero := func(from, to int) {
		if from < to && to <= len(page) && bytes.Count(page[from:to], []byte{0}) < to-from {
			clear(page[from:to])
			wiped = true
		}
	}
	pointers := header + 8
	switch page[header] {
	case 0x0a, 0x0d: // leaves
	case 0x02, 0x05:
		pointers += 4
	default:
		return false
	}
	zero(pointers+2*field(header+3), cmp.Or(field(header+5), 1<<16))
	for last, free := 0, field(header+1); free > last && free+4 <= len(page); last, free = free, field(free) {
		zero(free+4, free+field(free+2))
	}
	return wiped
}

// isPointerMap reports whether a page of a file with auto_vacuum is one.
func isPointerMap(number int64, pageSize int) bool {
	every, lockPage := int64(pageSize/5+1), int64(1<<30/pageSize+1)
	return (number-2)%every == 0 || number-1 == lockPage && (number-3)%every == 0
}

// wipe commits the wiping of these pages. The caller is the writer, outside a transaction.
func (s *sqlite) wipe(numbers []int64) error {
	if len(numbers) == 0 {
		return nil
	}
	if err := s.writer.run("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer s.writer.rollback()
	tx := s.writer.tx(context.Background())
	var pages, mapped int
	if err := tx.Row(`SELECT page_count, auto_vacuum FROM pragma_page_count, pragma_auto_vacuum`).Scan(&pages, &mapped); err != nil || pages >= maxWipedPages {
		return err
	}
	for _, number := range numbers {
		page, err := Optional[[]byte](tx, `SELECT data FROM sqlite_dbpage WHERE pgno = ?`, number)
		if page != nil && (mapped == 0 || !isPointerMap(number, len(page))) && wipePage(number, page) {
			err = tx.Exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?`, page, number)
		}
		if err != nil {
			return err
		}
	}
	return s.writer.run("COMMIT")
}

// A logPlace is a number of frames into the log. The salt changes whenever the log starts over.
type logPlace struct {
	salt   uint64
	frames int64
}

// wipeLog wipes the pages that are in the log and not yet in the file.
func (s *sqlite) wipeLog() error {
	const logHeader, frameHeader = 32, 24
	log, err := s.writer.checkpoint("NOOP")
	if err != nil || log.moved == log.frames {
		return err
	}
	f, err := os.Open(s.logFile()) // SQLite has no lock on this file that closing it could drop
	if err != nil {
		return err
	}
	defer f.Close()
	var header [logHeader]byte
	if _, err := io.ReadFull(f, header[:]); err != nil {
		return err
	}
	frame, salt, from := make([]byte, frameHeader+binary.BigEndian.Uint32(header[8:])), binary.BigEndian.Uint64(header[16:]), log.moved
	if salt == s.wiped.salt {
		from = max(from, s.wiped.frames)
	}
	size := int64(len(frame))
	frames := bufio.NewReaderSize(io.NewSectionReader(f, logHeader+from*size, (log.frames-from)*size), 64<<10)
	var soiled []int64
	for range log.frames - from {
		if _, err := io.ReadFull(frames, frame); err != nil {
			return err
		}
		if number := int64(binary.BigEndian.Uint32(frame)); wipePage(number, frame[frameHeader:]) {
			soiled = append(soiled, number)
		}
	}
	slices.Sort(soiled)
	if err := s.wipe(slices.Compact(soiled)); err != nil {
		return err
	}
	log, err = s.writer.checkpoint("NOOP")
	s.wiped = logPlace{salt, log.frames}
	return err
}

// A logState is what a checkpoint reports.
type logState struct {
	busy          bool
	frames, moved int64
}

func (c *sqliteConn) checkpoint(mode string) (log logState, err error) {
	err = c.tx(context.Background()).Row(`PRAGMA wal_checkpoint(`+mode+`)`).Scan(&log.busy, &log.frames, &log.moved)
	return log, err
}

// checkpoint moves the log into the file. The caller is the writer, and holds
// the write lock, so that no other process adds a page that has not been wiped.
func (s *sqlite) checkpoint(mode string) (logState, error) {
	if s.wipeLog() != nil {
		s.distrustPages()
	}
	return s.writer.checkpoint(mode)
}

// wipedMark is a file that exists while every page of the database is known to be wiped.
const wipedMark = "wiped"

// distrustPages works even on a full disk.
func (s *sqlite) distrustPages() {
	_ = os.Remove(s.lockFile(wipedMark)) // it may be gone, or nothing can be written anyway
}

// pagesPerTurn is how many pages upkeep goes through while other writers wait.
const pagesPerTurn = 1000

// wipeAll goes through the whole file, unless that is known to be needless.
func (db *DB) wipeAll(ctx context.Context) error {
	s := db.backend.(*sqlite)
	if _, err := os.Stat(s.lockFile(wipedMark)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for first, pages := int64(1), int64(1); first <= pages; first += pagesPerTurn {
		err := db.Outside(ctx, func(tx *Tx) (err error) {
			if pages, err = One[int64](tx, `PRAGMA page_count`); err != nil {
				return err
			}
			var numbers []int64
			for number := first; number < first+pagesPerTurn && number <= pages; number++ {
				numbers = append(numbers, number)
			}
			return s.wipe(numbers)
		})
		if err != nil {
			return err
		}
	}
	return os.WriteFile(s.lockFile(wipedMark), nil, 0o600)
}
