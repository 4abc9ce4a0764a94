package modelhub

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rem-rag/remrag/internal/each"
)

// ErrDamaged marks a file whose size or checksum is not the model's.
var ErrDamaged = errors.New("damaged, or of another model")

func checkSizes(folder string, m Model) error {
	for _, f := range m.Files {
		if _, err := checkSize(filepath.Join(folder, f.Name), f); err != nil {
			return err
		}
	}
	return nil
}

func checkSize(path string, f File) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("find model file: %w", err)
	}
	if info.Size() != f.Size {
		return nil, fmt.Errorf("%s is %w: it has %d bytes, want %d", path, ErrDamaged, info.Size(), f.Size)
	}
	return info, nil
}

func checkSum(path string, f File) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read model file: %w", err)
	}
	defer func() { _ = file.Close() }() // only read
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return fmt.Errorf("read model file: %w", err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != f.SHA256 {
		return fmt.Errorf("%s is %w: its SHA-256 is %s, want %s", path, ErrDamaged, got, f.SHA256)
	}
	return nil
}

func (h Hub) verifyAll(folder string, m Model) error {
	return each.Try(m.Files, func(f File) error { return h.verify(folder, m, f) })
}

// verify checks a file's size, and its checksum unless a stamp shows that it
// has passed before and not changed since.
func (h Hub) verify(folder string, m Model, f File) error {
	path := filepath.Join(folder, f.Name)
	info, err := checkSize(path, f)
	if err != nil {
		return err
	}
	stamp := h.stampPath(path, info, m, f)
	if _, err := os.Stat(stamp); err == nil {
		return nil
	}
	if err := checkSum(path, f); err != nil {
		return err
	}
	writeStamp(stamp)
	return nil
}

// stampPath names the empty file that vouches for this state of the file at
// path. It is "" if there is no cache folder.
func (h Hub) stampPath(path string, info fs.FileInfo, m Model, f File) string {
	folder, err := h.CacheFolder(m)
	if err != nil {
		return ""
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	state := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", absolute, info.ModTime().UnixNano(), f.SHA256))
	return filepath.Join(folder, "verified", hex.EncodeToString(state[:16]))
}

// writeStamp may fail, as in a read-only cache: the file is then hashed at each start.
func writeStamp(path string) {
	if path != "" && os.MkdirAll(filepath.Dir(path), 0o750) == nil {
		_ = os.WriteFile(path, nil, 0o600)
	}
}
