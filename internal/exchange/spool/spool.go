// Package spool holds a stream, so that its writer need not wait for its reader.
package spool

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrNoRoom marks a failure to write the temporary file.
var ErrNoRoom = errors.New("keep a stream in a temporary file")

// A Buffer is written first, and then read. Past InMemory bytes it moves to a temporary
// file. That is encrypted under a key that only this process has, so nothing of it outlasts the process.
type Buffer struct {
	InMemory int

	size     int64
	head     []byte
	file     *os.File
	block    cipher.Block
	unlinked bool
}

func (b *Buffer) Write(p []byte) (int, error) {
	if b.file == nil && len(b.head)+len(p) <= b.InMemory {
		b.head, b.size = append(b.head, p...), b.size+int64(len(p))
		return len(p), nil
	}
	var err error
	if b.file == nil {
		err = b.spill()
	}
	if err == nil {
		err = b.add(bytes.Clone(p))
	}
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return len(p), nil
}

func (b *Buffer) spill() (err error) {
	var key [32]byte
	_, _ = rand.Read(key[:]) // never fails
	if b.block, err = aes.NewCipher(key[:]); err != nil {
		return err
	}
	if b.file, err = os.CreateTemp("", "remrag-"); err != nil {
		return err
	}
	b.unlinked = os.Remove(b.file.Name()) == nil // Windows refuses while it is open
	head := b.head
	b.head, b.size = nil, 0
	return b.add(head)
}

// add encrypts p in place.
func (b *Buffer) add(p []byte) error {
	b.keystream(b.size).XORKeyStream(p, p)
	n, err := b.file.Write(p)
	b.size += int64(n)
	return err
}

func (b *Buffer) keystream(offset int64) cipher.Stream {
	var counter, discard [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(b.block, counter[:])
	stream.XORKeyStream(discard[:], discard[:offset%aes.BlockSize])
	return stream
}

// Reader returns all that has been written.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// ReadAt is for [Buffer.Reader].
func (b *Buffer) ReadAt(p []byte, offset int64) (int, error) {
	if b.file == nil {
		return bytes.NewReader(b.head).ReadAt(p, offset)
	}
	n, err := b.file.ReadAt(p, offset)
	b.keystream(offset).XORKeyStream(p[:n], p[:n])
	return n, err
}

// Close removes the file, if there is one.
func (b *Buffer) Close() error {
	if b.file == nil {
		return nil
	}
	if err := b.file.Close(); err != nil || b.unlinked {
		return err
	}
	return os.Remove(b.file.Name())
}
