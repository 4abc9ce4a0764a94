package episodic

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// blockBytes is how much text is compressed together. More would compress
// better, and cost each query that opens one message.
const blockBytes = 48 << 10

// Texts holds the whole texts of messages.
type Texts map[memory.Key]string

func (t Texts) keys() []memory.Key { return slices.Sorted(maps.Keys(t)) }

// A Block is several messages' texts, compressed together.
type Block struct {
	texts Texts
	body  []byte
}

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithWindowSize(1<<20))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(16<<20))
	})
	errDamagedBlock = errors.New("a block of the archive is damaged; restore a backup to get its messages back")
)

// Pack compresses texts, and makes sure that each block gives them back.
func Pack(texts Texts) ([]Block, error) {
	var blocks []Block
	part, size := Texts{}, 0
	for i, key := range texts.keys() {
		part[key], size = texts[key], size+len(texts[key])
		if size < blockBytes && i < len(texts)-1 {
			continue
		}
		body, err := compress(part)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, Block{part, body})
		part, size = Texts{}, 0
	}
	return blocks, nil
}

func compress(texts Texts) ([]byte, error) {
	encoder, err := compressor()
	if err != nil {
		return nil, err
	}
	var raw []byte
	for _, key := range texts.keys() {
		raw = binary.AppendUvarint(binary.AppendUvarint(raw, uint64(key)), uint64(len(texts[key])))
		raw = append(raw, texts[key]...)
	}
	body := encoder.EncodeAll(raw, nil)
	if back, err := decompress(body); err != nil || !maps.Equal(back, texts) {
		return nil, errors.Join(errors.New("compressed text did not read back the same"), err)
	}
	return body, nil
}

func decompress(body []byte) (Texts, error) {
	texts := Texts{}
	err := eachText(body, func(key memory.Key, text []byte) { texts[key] = string(text) })
	return texts, err
}

func eachText(body []byte, fn func(memory.Key, []byte)) error {
	decoder, err := decompressor()
	if err != nil {
		return err
	}
	raw, err := decoder.DecodeAll(body, nil)
	if err != nil {
		return fmt.Errorf("%w: %w", errDamagedBlock, err)
	}
	for len(raw) > 0 {
		key, n := binary.Uvarint(raw)
		if n <= 0 {
			return errDamagedBlock
		}
		length, m := binary.Uvarint(raw[n:])
		if m <= 0 || length > uint64(len(raw)-n-m) {
			return errDamagedBlock
		}
		raw = raw[n+m:]
		fn(memory.Key(key), raw[:length])
		raw = raw[length:]
	}
	return nil
}

// SaveBlocks adds blocks to the archive. None of their messages may have a copy there yet.
func SaveBlocks(w *journal.Write, blocks []Block) error {
	n, err := sqldb.One[int64](w.Tx, `SELECT COALESCE(MAX(n), 0) FROM archive_blocks WHERE user_id = ?`, w.User.ID)
	for _, block := range blocks {
		n++
		err = cmp.Or(err, w.Exec(`INSERT INTO archive_blocks (user_id, n, body) VALUES (?, ?, ?)`, w.User.ID, n, block.body))
		for _, key := range block.texts.keys() {
			err = cmp.Or(err, w.Exec(`INSERT INTO archive (user_id, key, block, chars) VALUES (?, ?, ?, ?)`, w.User.ID, key, n, chars(block.texts[key])))
		}
	}
	return err
}

// Copied returns those of keys whose text the archive holds, each with its block.
func Copied(tx *sqldb.Tx, user int64, keys []memory.Key) (map[memory.Key]int64, error) {
	blocks := map[memory.Key]int64{}
	err := journal.EachOf(tx, `SELECT key, block FROM archive`, user, keys, sqldb.Two(func(key memory.Key, block int64) { blocks[key] = block }))
	return blocks, err
}

func readBlock(tx *sqldb.Tx, user, n int64) ([]byte, error) {
	body, err := sqldb.One[[]byte](tx, `SELECT body FROM archive_blocks WHERE user_id = ? AND n = ?`, user, n)
	if errors.Is(err, memory.ErrNotFound) {
		return nil, errDamagedBlock
	}
	return body, err
}

func distinct(blocks map[memory.Key]int64) []int64 {
	return slices.Compact(slices.Sorted(maps.Values(blocks)))
}

// Open returns the whole texts of those of keys that the archive holds.
func Open(tx *sqldb.Tx, user int64, keys []memory.Key) (Texts, error) {
	blocks, err := Copied(tx, user, keys)
	if err != nil {
		return nil, err
	}
	texts := Texts{}
	for _, n := range distinct(blocks) {
		body, err := readBlock(tx, user, n)
		if err != nil {
			return nil, err
		}
		err = eachText(body, func(key memory.Key, text []byte) {
			if blocks[key] == n {
				texts[key] = string(text)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if len(texts) < len(blocks) {
		return nil, errDamagedBlock
	}
	return texts, nil
}

// whole gives the archived ones among episodes their whole text. It passes on the error of reading them.
func whole(tx *sqldb.Tx, user journal.User, episodes []memory.Episode, err error) ([]memory.Episode, error) {
	if err != nil {
		return nil, err
	}
	archived := each.Where(episodes, func(e memory.Episode) bool { return e.Archived })
	texts, err := Open(tx, user.ID, each.Map(archived, func(e memory.Episode) memory.Key { return e.Key }))
	if err != nil {
		return nil, err
	}
	for i, e := range episodes {
		if e.Archived {
			if episodes[i].Text = texts[e.Key]; episodes[i].Text == "" {
				return nil, errDamagedBlock
			}
		}
	}
	return episodes, nil
}

// OpenAll returns every text in a user's archive.
func OpenAll(tx *sqldb.Tx, user int64) (Texts, error) {
	texts := Texts{}
	return texts, eachCopy(tx, user, func(key memory.Key, text string) { texts[key] = text })
}

// eachCopy calls fn for every text in a user's archive. fn must not use tx.
func eachCopy(tx *sqldb.Tx, user int64, fn func(memory.Key, string)) error {
	return tx.Each(`SELECT body FROM archive_blocks WHERE user_id = ? ORDER BY n`, []any{user}, func(row sqldb.Row) error {
		var body []byte
		if err := row.Scan(&body); err != nil {
			return err
		}
		return eachText(body, func(key memory.Key, text []byte) { fn(key, string(text)) })
	})
}

// DropCopies takes messages out of the archive, rewriting the blocks that held
// them, and drops their fades. Their active text stays as it is.
func DropCopies(w *journal.Write, keys []memory.Key) error {
	blocks, err := Copied(w.Tx, w.User.ID, keys)
	if err != nil {
		return err
	}
	if !w.Rehearsal {
		err = each.Try(distinct(blocks), func(n int64) error { return rewriteBlock(w, n, blocks) })
	}
	if err != nil {
		return err
	}
	return w.ExecOf(`DELETE FROM archive`, slices.Sorted(maps.Keys(blocks)))
}

func rewriteBlock(w *journal.Write, n int64, without map[memory.Key]int64) error {
	body, err := readBlock(w.Tx, w.User.ID, n)
	if err != nil {
		return err
	}
	texts, err := decompress(body)
	if err != nil {
		return err
	}
	maps.DeleteFunc(texts, func(key memory.Key, _ string) bool { return without[key] == n })
	if len(texts) == 0 {
		return w.Exec(`DELETE FROM archive_blocks WHERE user_id = ? AND n = ?`, w.User.ID, n)
	}
	if body, err = compress(texts); err != nil {
		return err
	}
	return w.Exec(`UPDATE archive_blocks SET body = ? WHERE user_id = ? AND n = ?`, body, w.User.ID, n)
}
