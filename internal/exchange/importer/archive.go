package importer

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/rem-rag/remrag/internal/exchange/spool"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

const (
	// maxExpanded is the most that one archive may unpack to.
	maxExpanded = 16 << 30
	// maxRatio is how many times its own size an archive may unpack to.
	maxRatio = 200
	// freeExpansion is what any archive may unpack to, whatever its ratio.
	freeExpansion = 16 << 20
	// maxNesting allows for a gzipped file within a gzipped tar.
	maxNesting = 3
	// sniffBytes is how much of a file its format is recognized by.
	sniffBytes = 64 << 10
)

func roomFor(packed int64) int64 {
	return min(maxExpanded, max(freeExpansion, packed*maxRatio))
}

var errExpansion = memory.Errorf(memory.ErrTooLarge, "archive",
	"it unpacks to over %d GB, or to over %d times its size; if you trust it, unpack it and import the result", maxExpanded>>30, maxRatio)

// damaged explains a failure to unpack.
func damaged(err error) error {
	_, explained := errors.AsType[*memory.FieldError](err)
	if err == nil || explained || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return valid.Errorf("archive", "it is damaged or cut short (%v); download or pack it again", err)
}

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

func isTar(head []byte) bool {
	return len(head) >= 512 && string(head[257:262]) == "ustar" && bytes.IndexByte(head[:257], 0) >= 0
}

// readPacked reads a file of the source, which may be an archive.
func (r *reading) readPacked(name string, file *io.SectionReader) error {
	r.room = roomFor(file.Size())
	var magic [4]byte
	if n, _ := file.ReadAt(magic[:], 0); isZip(magic[:n]) { // a failure comes again in readStream
		return r.readZip(name, file, 1)
	}
	return r.readStream(name, file, 0)
}

func (r *reading) readZip(name string, file *io.SectionReader, depth int) error {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is written under an entry's name
		return damaged(err)
	}
	if slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == "[Content_Types].xml" || f.Name == "mimetype" }) {
		return unknown("it is an office document; save it as CSV or Markdown")
	}
	entries := slices.DeleteFunc(slices.Clone(archive.File), func(f *zip.File) bool { return !f.Mode().IsRegular() || isClutter(f.Name) })
	entries, passed := withoutAttachments(entries, func(f *zip.File) string { return f.Name })
	r.skip(skipFile, passed)
	// Package zip holds each entry to the size that it declares.
	for _, entry := range entries {
		if entry.UncompressedSize64 > uint64(min(r.room, roomFor(int64(min(entry.CompressedSize64, maxExpanded))))) {
			return errExpansion
		}
		r.room -= int64(entry.UncompressedSize64)
	}
	for _, entry := range entries {
		if entry.Flags&1 != 0 {
			return valid.Errorf("archive", "it has a password; unpack it and import the result")
		}
		content, err := entry.Open()
		if err != nil {
			return damaged(err)
		}
		err = r.readEntry(path.Join(name, entry.Name), content, depth)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reading) readEntry(name string, content io.Reader, depth int) error {
	return r.tolerate(Place{File: name}.Blame(r.readStream(name, explaining(content), depth)))
}

func explaining(unpacked io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := unpacked.Read(p)
		if !errors.Is(err, io.EOF) {
			err = damaged(err)
		}
		return n, err
	})
}

// peek returns a reader of all of r, and how it begins.
func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, sniffBytes)
	head, err := buffered.Peek(sniffBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, head, err
}

func (r *reading) readStream(name string, stream io.Reader, depth int) error {
	buffered, head, err := peek(stream)
	switch {
	case err != nil:
		return err
	case depth > maxNesting:
		return unknown("its archives are nested too deeply; unpack the outer one first")
	case isZip(head):
		return r.readInnerZip(name, buffered, depth+1)
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b}):
		return r.readCompressed(name, buffered, depth+1, func(packed io.Reader) (io.ReadCloser, error) { return gzip.NewReader(packed) })
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return r.readCompressed(name, buffered, depth+1, openZstd)
	case isTar(head):
		return r.readTar(name, buffered, depth+1)
	}
	return r.readText(name, decoded(buffered, head))
}

// readInnerZip sets a zip aside first, since its directory is at its end.
func (r *reading) readInnerZip(name string, stream io.Reader, depth int) error {
	spooled := &spool.Buffer{InMemory: streamInMemory}
	_, err := io.Copy(spooled, stream)
	if err == nil {
		err = r.readZip(name, spooled.Reader(), depth)
	}
	return cmp.Or(err, spooled.Close())
}

func openZstd(packed io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxItem))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func (r *reading) readCompressed(name string, stream io.Reader, depth int, open func(io.Reader) (io.ReadCloser, error)) error {
	var packed, unpacked int64
	content, err := open(readerFunc(func(p []byte) (int, error) {
		n, err := stream.Read(p)
		packed += int64(n)
		return n, err
	}))
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	return r.readStream(name, explaining(readerFunc(func(p []byte) (int, error) {
		n, err := content.Read(p)
		unpacked, r.room = unpacked+int64(n), r.room-int64(n)
		if r.room < 0 || unpacked > roomFor(packed) {
			return 0, errExpansion
		}
		return n, err
	})), depth)
}

func (r *reading) readTar(name string, stream io.Reader, depth int) error {
	archive := tar.NewReader(stream)
	for {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return damaged(err)
		case entry.Typeflag != tar.TypeReg || isClutter(entry.Name):
			continue
		case entry.Size > maxExpanded:
			return errExpansion
		}
		if err := r.readEntry(path.Join(name, entry.Name), archive, depth); err != nil {
			return err
		}
	}
}

// extension returns a name's ending in lower case, as it is once unpacked.
func extension(name string) string {
	return path.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst"))
}
