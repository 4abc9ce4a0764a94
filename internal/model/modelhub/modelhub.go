// Package modelhub finds a pinned model's files on disk, or downloads them from
// Hugging Face. It hands out only files that have matched their checksums.
package modelhub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A Model is some files of a Hugging Face repository at one commit.
type Model struct {
	Repo   string // owner/name
	Commit string
	Files  []File
}

// A File is one file of a model.
type File struct {
	Name   string
	Size   int64
	SHA256 string // lower-case hex
}

// Name returns the repository's name without its owner.
func (m Model) Name() string { return path.Base(m.Repo) }

// A Hub says where models are kept. The zero value is ready to use.
type Hub struct {
	// Dir, if set, is the only place to look: nothing is downloaded, and nothing
	// is written there. It holds a model's files, or a subfolder of the model's name.
	Dir string
	// CacheDir receives downloads. It defaults to remrag/models in the user's cache folder.
	CacheDir string
	// Progress, if set, is told of downloaded bytes.
	Progress memory.Progress

	// pace lets tests shorten the waits between attempts.
	pace func(time.Duration) time.Duration
}

// Fetch returns a folder that holds m's files, and downloads them if it must.
// Any number of processes may call it at once: one downloads and the rest wait.
func (h Hub) Fetch(ctx context.Context, m Model) (string, error) {
	var problem error
	for _, folder := range h.folders(m) {
		if problem = h.verifyAll(folder, m); problem == nil {
			return folder, nil
		}
	}
	if h.Dir != "" {
		return "", fmt.Errorf("%w; copy %s from %s/tree/%s into %s, or name no model folder to have them downloaded",
			problem, m.fileNames(), repoURL(m), m.Commit, filepath.Join(h.Dir, m.Name()))
	}
	folder, err := h.CacheFolder(m)
	if err != nil {
		return "", err
	}
	if err := h.fill(ctx, folder, m); err != nil {
		return "", err
	}
	return folder, nil
}

// CacheFolder returns the folder for m's downloads and for files derived from
// them. It may not exist yet.
func (h Hub) CacheFolder(m Model) (string, error) {
	root := h.CacheDir
	if root == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no folder to keep models in: %w; name a model cache folder", err)
		}
		root = filepath.Join(user, "remrag", "models")
	}
	return filepath.Join(root, m.Name()+"-"+m.Commit), nil
}

// folders lists where m may be, in order of preference.
func (h Hub) folders(m Model) []string {
	if h.Dir != "" {
		named := filepath.Join(h.Dir, m.Name())
		if _, err := os.Stat(named); err == nil {
			return []string{named}
		}
		return []string{h.Dir}
	}
	var folders []string
	if own, err := h.CacheFolder(m); err == nil {
		folders = append(folders, own)
	}
	if shared := huggingFaceCache(); shared != "" {
		repo := "models--" + strings.ReplaceAll(m.Repo, "/", "--")
		folders = append(folders, filepath.Join(shared, repo, "snapshots", m.Commit))
	}
	return folders
}

// huggingFaceCache returns where the Python libraries keep models, or "".
func huggingFaceCache() string {
	if dir := os.Getenv("HF_HUB_CACHE"); dir != "" {
		return dir
	}
	if dir := os.Getenv("HF_HOME"); dir != "" {
		return filepath.Join(dir, "hub")
	}
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		return filepath.Join(dir, "huggingface", "hub")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".cache", "huggingface", "hub")
	}
	return ""
}

// fill downloads whichever of m's files are missing from folder, or damaged.
func (h Hub) fill(ctx context.Context, folder string, m Model) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return fmt.Errorf("create the model cache: %w; name a cache folder that can be written", err)
	}
	// An offline process downloads nothing, and must not wait for another that does.
	if !offline() {
		lock := flock.New(filepath.Join(folder, "download.lock"))
		if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
			return fmt.Errorf("lock the model cache %s: %w", folder, err)
		}
		defer func() { _ = lock.Unlock() }() // the lock ends with the process in any case
	}

	for _, f := range m.Files {
		problem := h.verify(folder, m, f)
		if problem == nil {
			continue
		}
		if err := h.download(ctx, folder, m, f); err != nil {
			if errors.Is(problem, fs.ErrNotExist) {
				return err
			}
			return fmt.Errorf("%w, and could not be replaced: %w", problem, err)
		}
	}
	return nil
}

func (m Model) fileNames() string {
	names := each.Map(m.Files, func(f File) string { return f.Name })
	return strings.Join(names, " and ")
}

// ErrDamaged marks a file whose size or checksum is not the model's.
var ErrDamaged = errors.New("damaged, or of another model")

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
