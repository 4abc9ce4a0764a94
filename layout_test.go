package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheEngineHoldsNoSQL(t *testing.T) {
	statement := regexp.MustCompile(`\b(SELECT|INSERT INTO|DELETE FROM|UPDATE \w+ SET|WHERE|PRAGMA)\b.*`)
	files, err := filepath.Glob("engine/*.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no files: %v", err)
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if found := statement.Find(source); found != nil && !strings.HasSuffix(file, "_test.go") {
			t.Errorf("%s holds SQL; move it to the package that owns the table: %s", file, found)
		}
	}
}

func TestInternalHasFewRooms(t *testing.T) {
	const limit = 12
	entries, err := os.ReadDir("internal")
	if err != nil {
		t.Fatal(err)
	}
	if rooms := slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() }); len(rooms) > limit {
		t.Errorf("internal has %d folders, over the limit of %d; put the new package in one of them", len(rooms), limit)
	}
}
