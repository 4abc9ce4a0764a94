package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/backends"
)

// settings are the flags that every command takes.
type settings struct {
	engine    engine.Config
	servers   backends.URLs
	external  bool
	tenant    string
	redact    bool
	logLevel  string
	logFormat string
	cacheMB   int
}

// environmentKey is the annotation that names a flag's variable.
const environmentKey = "environment"

// fromEnvironment lets REMRAG_NAME stand in for each of the flags --name.
func fromEnvironment(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flag := flags.Lookup(name)
		variable := "REMRAG_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		flag.Annotations = map[string][]string{environmentKey: {variable}}
		flag.Usage += " [$" + variable + "]"
		if value, ok := flag.Value.(parsed); ok {
			flag.Value = &remembered{parsed: value}
		}
	}
}

// A remembered flag keeps its text, which setup passes on in the flag's variable.
type remembered struct {
	parsed
	text string
}

func (v *remembered) String() string { return v.text }

func (v *remembered) Set(s string) error {
	v.text = s
	return v.set(s)
}

// readEnvironment fills the flags that were not given from their variables.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[environmentKey] {
			value := os.Getenv(variable)
			if value == "" || flag.Changed {
				continue
			}
			if failure := flag.Value.Set(value); failure != nil && err == nil {
				err = fmt.Errorf("%s: cannot read it as a %s: %w", variable, flag.Value.Type(), failure)
			}
		}
	})
	return err
}

func (s *settings) declare(root *pflag.FlagSet) {
	flags := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	cfg := &s.engine
	flags.StringVar(&cfg.Dir, "data", "", "`folder` of the embedded store (default: the per-user data folder)")
	flags.StringVar(&s.tenant, "tenant", "", "the tenant to act as")
	flags.StringVar(&cfg.Embedding.Provider, "embedder", "auto", "auto, local, multilingual, openai, voyage or none")
	flags.StringVar(&cfg.Embedding.Model, "embedder-model", "", "a remote embedder's model")
	flags.StringVar(&cfg.Embedding.URL, "embedder-url", "", "a remote embedder's base URL")
	flags.IntVar(&cfg.Embedding.BatchSize, "embedder-batch-size", 0, "the most texts in one request to it (default 128)")
	flags.IntVar(&cfg.Embedding.TextBytes, "embedder-text-bytes", 0, "the most bytes that it is sent of a text (default 8000)")
	flags.StringVar(&cfg.Reader, "reader", "auto", "what understands messages: learned, multilingual, plain (no model), or auto (learned unless the embedder is none)")
	flags.StringVar(&cfg.Embedding.ModelDir, "model-dir", "", "`folder` with the local model's files, instead of a download")
	flags.StringVar(&cfg.Embedding.ModelCache, "model-cache", "", "`folder` for downloaded models (default: the per-user cache folder)")
	flags.StringVar(&cfg.Embedding.Precision, "model-precision", "int8", "the local models' arithmetic: int8 or fp32")
	flags.StringVar(&cfg.LLM.URL, "llm-url", "", "an OpenAI-compatible base URL, for a second reader and for summaries")
	flags.StringVar(&cfg.LLM.Model, "llm-model", "", "that endpoint's model")
	flags.IntVar(&cfg.LLM.MaxCalls, "llm-max-calls", 0, "requests to it in a day, retries included (default 200)")
	flags.DurationVar(&cfg.LLM.Timeout, "llm-timeout", 0, "the limit for each of them (default 1m)")
	flags.BoolVar(&cfg.LLM.Schema, "llm-schema", false, "have the endpoint hold replies to a JSON Schema, which small models need")
	flags.StringVar(&cfg.SecondReader.Reads, "llm-reads", "", "unsure, for what the local reader was unsure about, or all (default: unsure, or all if there are attributes)")
	flags.Var(attributesValue(&cfg.SecondReader.Attributes), "llm-attributes", "more for it to look for, as in 'crop=what they grow; plan(one)=the plan they pay for'")
	flags.IntVar(&cfg.SessionTurns, "session-turns", 0, "turns that a session keeps (default 10)")
	flags.DurationVar(&cfg.SessionTTL, "session-ttl", 0, "how long a session lasts after its last change (default 24h)")
	flags.Var(rulesValue(&cfg.Rules), "rules", "kinds of rule that users may set: all (default), none, or some of safety, access, diet, prohibition, instruction")
	flags.IntVar(&s.cacheMB, "cache-mb", 0, "megabytes of users' indexes to hold in memory (default 256)")
	flags.IntVar(&cfg.MaxBacklog, "max-backlog", 0, "messages that may wait to be encoded before writers slow down (default 50000)")
	flags.IntVar(&cfg.MaxTraces, "max-traces", 0, "traces kept for each user, or -1 for none (default 100)")
	flags.BoolVar(&s.redact, "redact", true, "take secrets and card numbers out of text before it is stored or sent")
	flags.StringArrayVar(&cfg.Redaction.Patterns, "redact-pattern", nil, "also take out what this `regexp` matches; may be repeated")
	declareSleep(flags, &cfg.Sleep)
	flags.StringVar(&s.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&s.logFormat, "log-format", "text", "text or json")
	flags.StringSliceVar(&cfg.Webhooks.URLs, "webhook-urls", nil, "URLs to tell of events, signed with $REMRAG_WEBHOOK_SECRET")
	flags.VisitAll(func(flag *pflag.Flag) { fromEnvironment(flags, flag.Name) })
	s.declareServers(flags)
	root.AddFlagSet(flags)
}

// withConfig runs fn with the engine's settings and the servers that they name, and closes those clients afterwards.
func (a *app) withConfig(fn func(engine.Config) error) error {
	cfg, err := a.localConfig()
	if err != nil {
		return err
	}
	urls := a.settings.servers
	if a.settings.external {
		urls = urls.OrCompose()
	}
	release, err := urls.Attach(&cfg)
	if err != nil {
		return err
	}
	return errors.Join(fn(cfg), release())
}

// localConfig returns the engine's settings without its servers.
func (a *app) localConfig() (engine.Config, error) {
	logger, err := a.logger()
	if err != nil {
		return engine.Config{}, err
	}
	if a.settings.cacheMB < 0 {
		return engine.Config{}, errors.New("cache-mb: it is negative; give megabytes, or 0 for the default")
	}
	cfg := a.settings.engine
	cfg.Redaction.Off = !a.settings.redact
	cfg.CacheBytes = a.settings.cacheMB << 20
	cfg.Logger = logger
	cfg.Progress = a.bars.update
	// Keys have no flags: other users of a machine can read a command line.
	key := os.Getenv("REMRAG_EMBEDDER_KEY")
	cfg.Embedding.APIKeys = map[string]string{
		"openai": cmp.Or(key, os.Getenv("OPENAI_API_KEY")),
		"voyage": cmp.Or(key, os.Getenv("VOYAGE_API_KEY")),
	}
	cfg.LLM.APIKey = os.Getenv("REMRAG_LLM_KEY")
	cfg.Webhooks.Secret = os.Getenv("REMRAG_WEBHOOK_SECRET")
	return cfg, nil
}

func (a *app) logger() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(a.settings.logLevel)); err != nil {
		return nil, fmt.Errorf("log-level: %q is unknown; use debug, info, warn or error", a.settings.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch a.settings.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(a.stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(a.stderr, options)), nil
	}
	return nil, fmt.Errorf("log-format: %q is unknown; use text or json", a.settings.logFormat)
}
