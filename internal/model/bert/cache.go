package bert

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// cacheName is the file of rounded weights: their bytes as they lie in memory,
// then a CRC-32. Raise the number whenever their layout or rounding changes.
const cacheName = "int8-v2-" + runtime.GOARCH + ".bin"

// readCache fills storage from dir's cache file, and reports whether that was there and intact.
func readCache(dir string, storage []byte) bool {
	if dir == "" {
		return false
	}
	file, err := os.Open(filepath.Join(dir, cacheName))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // only read
	if _, err := io.ReadFull(file, storage); err != nil {
		return false
	}
	var sum uint32
	return binary.Read(file, binary.LittleEndian, &sum) == nil && sum == crc32.ChecksumIEEE(storage)
}

// writeCache replaces dir's cache file in one step, so that processes may race to write it.
func writeCache(dir string, storage []byte) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, cacheName+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // already gone once renamed
	_, err = file.Write(storage)
	if err := cmp.Or(err, binary.Write(file, binary.LittleEndian, crc32.ChecksumIEEE(storage)), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, cacheName))
}
