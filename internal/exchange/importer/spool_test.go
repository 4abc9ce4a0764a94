package importer

import (
	"bytes"
	"io"
	"testing"
	"testing/iotest"
)

func TestSpoolGivesBackWhatItHidesOnDisk(t *testing.T) {
	content := bytes.Repeat([]byte("a secret of 21 bytes\n"), 20)
	s, size, err := newSpool(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	if err := iotest.TestReader(io.NewSectionReader(s, 0, size), content); err != nil {
		t.Error(err)
	}
	if onDisk, err := io.ReadAll(io.NewSectionReader(s.file, 0, size)); err != nil || len(onDisk) != len(content) || bytes.Contains(onDisk, []byte("secret")) {
		t.Errorf("the file holds %q, %v", onDisk, err)
	}
}
