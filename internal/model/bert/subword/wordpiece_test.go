package subword

import (
	"slices"
	"strings"
	"testing"
)

// Package embed tests the real vocabulary against Python's ids.
var vocabulary = strings.Fields("[UNK] [CLS] [SEP] a b un ##a ##b ##able ##ab cafe sep [ ] , 東")

func tiny(t testing.TB) *Tokenizer {
	tokenizer, err := NewWordPiece(strings.Join(vocabulary, "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func spell(ids []int32) string {
	pieces := make([]string, len(ids))
	for i, id := range ids {
		pieces[i] = vocabulary[id]
	}
	return strings.Join(pieces, " ")
}

func TestEncode(t *testing.T) {
	for text, want := range map[string]string{
		"Unable, CAFÉ":  "un ##able , cafe",
		"unabb":         "un ##ab ##b",
		"unax b":        "[UNK] b",
		"a東京b":          "a 東 [UNK] b",
		"[SEP]":         "[ sep ]",
		"a\xffb":        "a ##b",
		"a b a b unabb": "a b a b un",
	} {
		if got := spell(tiny(t).Encode(text, 7).IDs); got != "[CLS] "+want+" [SEP]" {
			t.Errorf("%q became %s, want %s", text, got, want)
		}
	}
}

func TestEncodePairCutsTheLongerText(t *testing.T) {
	for _, c := range []struct{ a, b, wantA, wantB int }{{1, 2, 1, 2}, {2, 20, 2, 5}, {20, 2, 5, 2}, {5, 6, 3, 4}, {6, 5, 4, 3}, {0, 20, 0, 7}} {
		got := tiny(t).EncodePair(strings.Repeat("a ", c.a), strings.Repeat("b ", c.b), 10)
		want := "[CLS] " + strings.Repeat("a ", c.wantA) + "[SEP] " + strings.Repeat("b ", c.wantB) + "[SEP]"
		if spell(got.IDs) != want || got.Second != c.wantA+2 {
			t.Errorf("%+v: got %s, with the second text at %d", c, spell(got.IDs), got.Second)
		}
	}
}

func TestNewNeedsTheSpecialTokens(t *testing.T) {
	if _, err := NewWordPiece("[UNK]\n[CLS]\n"); err == nil || !strings.Contains(err.Error(), "[SEP]") {
		t.Errorf("got %v", err)
	}
}

func FuzzEncode(f *testing.F) {
	for _, seed := range []string{"", "unable, café", "[CLS] [SEP]", "\xf0\x28\ufffd東\u0301", strings.Repeat("a", 101)} {
		f.Add(seed, uint8(5))
	}
	tokenizer := tiny(f)
	f.Fuzz(func(t *testing.T, text string, room uint8) {
		limit := int(room) + 3
		whole, cut := tokenizer.Encode(text, 1<<30).IDs, tokenizer.Encode(text, limit).IDs
		if len(cut) != min(limit, len(whole)) || !slices.Equal(cut[:len(cut)-1], whole[:len(cut)-1]) {
			t.Errorf("%v is not the first %d of %v", cut, limit, whole)
		}
		if inner := whole[1 : len(whole)-1]; slices.Contains(inner, tokenizer.first) || slices.Contains(inner, tokenizer.separator) {
			t.Errorf("the text made a special token: %s", spell(whole))
		}
		if pair := tokenizer.EncodePair(text, text, limit); len(pair.IDs) > limit || pair.IDs[pair.Second-1] != tokenizer.separator {
			t.Errorf("bad pair %+v for limit %d", pair, limit)
		}
	})
}
