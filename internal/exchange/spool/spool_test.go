package spool

import (
	"bytes"
	"io"
	"testing"
	"testing/iotest"
)

func TestABufferGivesBackWhatItHidesOnDisk(t *testing.T) {
	content := bytes.Repeat([]byte("a secret of 21 bytes\n"), 20)
	for _, inMemory := range []int{0, 100, len(content)} {
		b := &Buffer{InMemory: inMemory}
		defer b.Close()
		if _, err := io.Copy(b, iotest.OneByteReader(bytes.NewReader(content))); err != nil {
			t.Fatal(err)
		}
		if err := iotest.TestReader(b.Reader(), content); err != nil {
			t.Error(err)
		}
		if inMemory == len(content) {
			continue
		}
		if onDisk, err := io.ReadAll(io.NewSectionReader(b.file, 0, b.size)); err != nil || len(onDisk) != len(content) || bytes.Contains(onDisk, []byte("secret")) {
			t.Errorf("the file holds %q, %v", onDisk, err)
		}
	}
}
