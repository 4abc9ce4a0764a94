package bench

import (
	"math"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
)

// A Report is how each system fared on one set.
type Report struct {
	Set       string `json:"set"`
	Synthetic bool   `json:"synthetic"`
	Users     int    `json:"users"`
	Messages  int    `json:"messages"`
	Questions int    `json:"questions"`
	// FittedUsers is how many of the users the ranking's weights in use were fitted on.
	FittedUsers int    `json:"fitted_users"`
	Model       string `json:"model"`
	K           int    `json:"k"`
	MaxChars    int    `json:"max_chars"`
	Effort      string `json:"effort"`
	SleepDays   int    `json:"sleep_days"`
	Store       Store  `json:"store"`
	// Rows has remrag before and after sleep, the baselines, and the ablations.
	Rows     []Row    `json:"rows"`
	Grading  *Grading `json:"grading,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Store is what remrag made of a set's messages. Each pair is before and after sleep.
type Store struct {
	IngestPerSecond float64  `json:"ingest_per_s"`
	SleepSeconds    float64  `json:"sleep_s"`
	ActiveChars     [2]int   `json:"active_chars"`
	DiskBytes       [2]int64 `json:"disk_bytes"`
	// Compression is the ratio of ActiveChars, and Disk that of DiskBytes.
	Compression float64 `json:"compression"`
	Disk        float64 `json:"disk"`
}

// A Row is one system's figures.
type Row struct {
	System string `json:"system"`
	// Group is "remrag", "baseline" or "ablation".
	Group string `json:"group"`
	// Figures go by the names that [Judge.Score] gives, and "correct" for graded answers.
	Figures map[string]Figure            `json:"figures"`
	Kinds   map[string]map[string]Figure `json:"kinds"`
	// Retention is how often the block quotes a preference, by the preference's age.
	Retention map[string]Figure `json:"retention,omitempty"`
	// Chars and Tokens are the mean size of a block, and PromptCompression is
	// how many times longer the full history is.
	Chars             float64 `json:"chars"`
	Tokens            float64 `json:"tokens"`
	PromptCompression float64 `json:"prompt_compression"`
	P50               float64 `json:"p50_ms"`
	P95               float64 `json:"p95_ms"`
}

// A Figure is a percentage over N questions, with its 95% confidence interval.
type Figure struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	N    int     `json:"n"`
}

// Grading is what it cost to have answers written and judged.
type Grading struct {
	Model        string `json:"model"`
	Calls        int    `json:"calls"`
	Failures     int    `json:"failures"`
	InputTokens  int    `json:"input_tokens"`
	OutputTokens int    `json:"output_tokens"`
}

// The groups of rows.
const (
	groupRemrag   = "remrag"
	groupBaseline = "baseline"
	groupAblation = "ablation"
)

// A tally collects scores from 0 to 1 under their names.
type tally map[string][]float64

func (t tally) add(scores map[string]float64) {
	for name, score := range scores {
		t[name] = append(t[name], score)
	}
}

func (t tally) figures() map[string]Figure {
	figures := map[string]Figure{}
	for name, scores := range t {
		figures[name] = figureOf(scores)
	}
	return figures
}

// figureOf uses Wilson's interval, which stays honest at 0% and 100%, and errs
// on the wide side for scores in between 0 and 1.
func figureOf(scores []float64) Figure {
	const z = 1.96
	sum := each.Sum(scores, func(score float64) float64 { return score })
	n := float64(len(scores))
	p, shrink := sum/n, 1+z*z/n
	centre, reach := (p+z*z/(2*n))/shrink, z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))/shrink
	return Figure{Mean: rounded(100*p, 1), Low: rounded(100*max(centre-reach, 0), 1), High: rounded(100*min(centre+reach, 1), 1), N: len(scores)}
}

func rounded(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.RoundToEven(x*scale) / scale
}

// ratio is 0 where there is nothing to divide by, since JSON has no infinity.
func ratio[T int | int64 | float64](a, b T, decimals int) float64 {
	if b == 0 {
		return 0
	}
	return rounded(float64(a)/float64(b), decimals)
}

func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return rounded(times[len(times)*percent/100].Seconds()*1000, 1)
}

const day = 24 * time.Hour

type ageSpan struct {
	name  string
	under time.Duration
}

// ages are the spans by which retention is given, youngest first.
var ages = []ageSpan{{"under 30 days", 30 * day}, {"30-89 days", 90 * day}, {"90-179 days", 180 * day}, {"180-269 days", 270 * day}, {"270+ days", math.MaxInt64}}

func ageName(age time.Duration) string {
	younger := each.Count(ages[:len(ages)-1], func(span ageSpan) bool { return age >= span.under })
	return ages[younger].name
}
