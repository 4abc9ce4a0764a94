package text

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rem-rag/remrag/memory"
)

func cut(s string, spans []memory.Span) string {
	var parts []string
	for _, span := range spans {
		parts = append(parts, s[span.Start:span.End])
	}
	return strings.Join(parts, "|")
}

func TestSentences(t *testing.T) {
	for in, want := range map[string]string{
		"  One. Two!  Three?":                            "One.|Two!|Three?",
		"Dr. Okafor treats it. i agree. ok":              "Dr. Okafor treats it.|i agree.|ok",
		"It costs 3.50 at example.com. Cheap.":           "It costs 3.50 at example.com.|Cheap.",
		"Pens, ink, etc. are here, etc. Take one.":       "Pens, ink, etc. are here, etc.|Take one.",
		"I read J. K. Rowling. I take vitamin D. Daily.": "I read J. K. Rowling.|I take vitamin D.|Daily.",
		"Steps:\n1. Mix it.\r\n2. Bake at 90. Eat.":      "Steps:|1. Mix it.|2. Bake at 90.|Eat.",
		`She said "go!" and left. He said "no." Fine`:    `She said "go!" and left.|He said "no."|Fine`,
		"Well... maybe. No. 5 won.":                      "Well... maybe.|No. 5 won.",
		"我住在青岛。你呢？「好。」是":                                 "我住在青岛。|你呢？|「好。」|是",
		" \n ": "",
	} {
		if got := cut(in, Sentences(in)); got != want {
			t.Errorf("Sentences(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestPassages(t *testing.T) {
	long := "This sentence has twelve words in it, which is just about enough."
	for in, want := range map[string]string{
		"Hi! " + long + " " + long:                "Hi! " + long + "|" + long,
		long + " Thanks a lot.":                   long + " Thanks a lot.",
		long + " My sister opened a flower shop.": long + "|My sister opened a flower shop.",
		"ok": "ok",
	} {
		if got := cut(in, Passages(in)); got != want {
			t.Errorf("Passages(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestTerms(t *testing.T) {
	for in, want := range map[string]string{
		`kiln: "cone (6`:                 "kiln cone 6",
		"Ana's dogs DON'T bark":          "ana dog dont bark",
		"Ana’s dogs don’t bark":          "ana dog dont bark",
		"I bought 1,200 pens at 3.5, ok": "i buy 1200 pen at 3.5 ok",
		"Çarşamba İzmir'deyim":           "carsamba izmir deyim",
		"Straße café—ＡＢＣ snake_case":     "strass cafe abc snake case",
		"在青岛":                            "在 在青 青 青岛 岛",
	} {
		if got := strings.Join(Terms(in), " "); got != want {
			t.Errorf("Terms(%q) = %q, want %q", in, got, want)
		}
	}
	if got := ContentTerms("What does my sister do?"); !slices.Equal(got, []string{"sister"}) {
		t.Errorf("ContentTerms = %q, want only sister", got)
	}
}

func TestSymbolsThatArePartOfAName(t *testing.T) {
	for in, want := range map[string]string{
		"C, C++ and (C#).":           "c c++ and c#",
		"C/C++'s g++ -std=c++17 A+":  "c c++ g++ std c++ 17 a+",
		"“C++”—F♯ 我用C#和C++":          "c++ f# 我 我用 用 c# 和 c++",
		".NET ASP.NET ~/.env":        "net .net asp net .net env .env",
		"Disney+, Notepad++ AT&T":    "disney disney+ notepad notepad++ at t at&t",
		"a+b x+1 18+ bug#12 a+++ ##": "a b x 1 18 bug 12 a",
		"so...fine .the end.Next .5": "so fine the end next 5",
		"salt&pepper example.com":    "salt pepper exampl com",
	} {
		if got := strings.Join(Terms(in), " "); got != want {
			t.Errorf("Terms(%q) = %q, want %q", in, got, want)
		}
	}
	if got, want := Words("C++ on .NET"), []string{"c++", "on", "net"}; !slices.Equal(got, want) {
		t.Errorf("Words = %q, want %q", got, want)
	}
}

func TestAWordIsFoundInsideUnspacedText(t *testing.T) {
	for word, sentence := range map[string]string{
		"陶芸": "毎週金曜に陶芸を習っています", "コーヒー": "朝はコーヒーを飲む", "iphone": "我的iPhone坏了",
		"เชียงใหม่": "ฉันอยู่ที่เชียงใหม่มาสามปี", "부산": "동생은 부산에서 살아요", "집": "집에서 일해요",
		"दिल्ली": "मैं दिल्ली में हूँ", "αθηνα": "Μένω στην Αθήνα",
	} {
		have := Terms(sentence)
		for _, term := range Terms(word) {
			if !slices.Contains(have, term) {
				t.Errorf("%q lacks the term %q of %q", have, term, word)
			}
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"Dr. A. B. left… \"ok.\" 1. x", "青岛。\xff\u2028é", strings.Repeat("ก", 900), strings.Repeat("a b ", 400)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for limit, spans := range map[int][]memory.Span{maxSentence: Sentences(s), maxPassage: Passages(s)} {
			end := 0
			for _, span := range spans {
				if span.End <= span.Start || span.End-span.Start > limit || strings.TrimSpace(s[end:span.Start]) != "" {
					t.Fatalf("span %v after %d is empty, too long or skips text", span, end)
				}
				if utf8.ValidString(s) && !utf8.ValidString(s[span.Start:span.End]) {
					t.Fatalf("span %v splits a character", span)
				}
				end = span.End
			}
			if strings.TrimSpace(s[end:]) != "" {
				t.Fatalf("text after byte %d is lost", end)
			}
		}
		if slices.Contains(Terms(s), "") {
			t.Fatal("empty term")
		}
	})
}
