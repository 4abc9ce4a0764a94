package importer

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// A spool holds a stream in a temporary file. The stream has not been through
// redaction yet, so the file is encrypted under a key that only this process has.
type spool struct {
	file     *os.File
	block    cipher.Block
	unlinked bool
}

func newSpool(r io.Reader) (_ *spool, size int64, err error) {
	var key [32]byte
	_, _ = rand.Read(key[:]) // never fails
	s := &spool{}
	if s.block, err = aes.NewCipher(key[:]); err != nil {
		return nil, 0, err
	}
	if s.file, err = os.CreateTemp("", "remrag-import-"); err != nil {
		return nil, 0, err
	}
	s.unlinked = os.Remove(s.file.Name()) == nil // Windows refuses while it is open
	if size, err = io.Copy(cipher.StreamWriter{S: s.keystream(0), W: s.file}, r); err != nil {
		return nil, 0, errors.Join(err, s.close())
	}
	return s, size, nil
}

func (s *spool) keystream(offset int64) cipher.Stream {
	var counter, discard [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(s.block, counter[:])
	stream.XORKeyStream(discard[:], discard[:offset%aes.BlockSize])
	return stream
}

func (s *spool) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	s.keystream(offset).XORKeyStream(p[:n], p[:n])
	return n, err
}

func (s *spool) close() error {
	if err := s.file.Close(); err != nil || s.unlinked {
		return err
	}
	return os.Remove(s.file.Name())
}
