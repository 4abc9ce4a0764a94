package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) statsCommand() *cobra.Command {
	var scope memory.Scope
	return userCommand(&scope.User, &cobra.Command{
		Use: "stats", Short: "Count what is stored, for one user or for all", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Stats, &scope, a.showStats),
	})
}

func (a *app) showStats(s memory.Stats) {
	rows := [][]string{
		{"users", strconv.Itoa(s.Users)},
		{"messages", strconv.Itoa(s.Messages)},
		{"archived", strconv.Itoa(s.Archived)},
		{"facts", strconv.Itoa(s.Facts)},
		{"open commitments", strconv.Itoa(s.Commitments)},
		{"summaries", strconv.Itoa(s.Summaries)},
		{"procedures", strconv.Itoa(s.Procedures)},
		{"pending", strconv.Itoa(s.Pending)},
		{"to read again", strconv.Itoa(s.Rereading)},
		{"active chars", strconv.Itoa(s.ActiveChars)},
		{"model", s.Model},
		{"warrants served", tally(s.Warrants)},
	}
	if s.SetAside > 0 {
		rows = append(rows, []string{"set aside", strconv.Itoa(s.SetAside)})
	}
	if u := s.LLM; u != nil {
		rows = append(rows,
			[]string{"LLM", u.Model},
			[]string{"LLM calls", fmt.Sprintf("%d of %d today; %d in all, with %s", u.CallsToday, u.MaxCalls, u.Calls, count(u.Failures, "failure"))},
			[]string{"LLM tokens", fmt.Sprintf("%d in, %d out", u.InputTokens, u.OutputTokens)})
		if u.Failure != "" {
			rows = append(rows, []string{"LLM failure", u.Failure})
		}
	}
	a.table(rows)
	if s.LanguageAdvice != "" {
		a.say("\n%s.", s.LanguageAdvice)
	}
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Verify the whole store, and fail if anything is wrong", Args: cobra.NoArgs,
		RunE: callsBare(a, (*engine.Engine).Check, func(checkup memory.Checkup) {
			for _, problem := range checkup.Problems {
				a.say("%s", problem)
			}
			if checkup.OK {
				a.say("ok")
			}
		}, func(checkup memory.Checkup) error {
			if !checkup.OK {
				return fmt.Errorf("the store has %s", count(len(checkup.Problems), "problem"))
			}
			return nil
		}),
	}
}

func (a *app) reindexCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reindex", Short: "Embed the whole store anew, as after a change of model; resumes if interrupted", Args: cobra.NoArgs,
		Example: "  remrag reindex --embedder openai --embedder-url http://localhost:11434/v1 --embedder-model nomic-embed-text",
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.withConfig(func(cfg engine.Config) error { return engine.Reindex(cmd.Context(), cfg) })
			if err != nil {
				return err
			}
			return call(a, cmd, (*engine.Engine).Stats, memory.Scope{}, func(s memory.Stats) { a.say("Reindexed with %s.", s.Model) })
		},
	}
}

func (a *app) compactCommand() *cobra.Command {
	return &cobra.Command{
		Use: "compact", Short: "Rewrite the embedded store, giving free space back", Args: cobra.NoArgs,
		RunE: callsBare(a, func(e *engine.Engine, ctx context.Context) (map[string]bool, error) {
			return map[string]bool{"ok": true}, e.Compact(ctx)
		}, func(map[string]bool) { a.say("Compacted.") }),
	}
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FOLDER", Short: "Copy the live embedded store; to restore, use the folder as --data", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				path, err := asOperator((*engine.Engine).Backup)(e, cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return a.print(map[string]string{"path": path}, func() { a.say("%s", path) })
			})
		},
	}
}

func (a *app) mergeCommand() *cobra.Command {
	var m memory.Merger
	cmd := &cobra.Command{
		Use: "merge --from USER --into USER", Short: "Move one user's memories to another", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Merge, &m, func(merged memory.Imported) {
			a.say("Moved %s from %s to %s.", count(merged.Added, "message"), m.From, m.Into)
		}),
	}
	cmd.Flags().StringVar(&m.From, "from", "", "the user who is gone afterwards")
	cmd.Flags().StringVar(&m.Into, "into", "", "the user who gets the memories")
	return cmd
}

func (s *settings) declareServers(flags *pflag.FlagSet) {
	urls := &s.servers
	flags.StringVar(&urls.Postgres, "postgres-url", "", "keep the record in PostgreSQL at this `URL`")
	flags.StringVar(&urls.Redis, "redis-url", "", "keep working memory in Redis at this `URL`")
	flags.StringVar(&urls.Qdrant, "qdrant-url", "", "search vectors in Qdrant at this `URL`")
	flags.StringVar(&urls.Neo4j, "neo4j-url", "", "walk the graph in Neo4j at this `URL`")
	flags.StringVar(&urls.Namespace, "namespace", "", "keeps deployments apart on shared servers (default remrag)")
	flags.DurationVar(&s.engine.ServerTimeout, "server-timeout", 0, "how long a query waits for Redis, Qdrant or Neo4j (default 2s)")
	fromEnvironment(flags, "postgres-url", "redis-url", "qdrant-url", "neo4j-url", "namespace", "server-timeout")
	flags.BoolVar(&s.external, "use-external-stores", false, "use all four servers, by default at the addresses in compose.yaml [$USE_EXTERNAL_STORES]")
	flags.Lookup("use-external-stores").Annotations = map[string][]string{environmentKey: {"USE_EXTERNAL_STORES"}}
}

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rebuild", Short: "Empty Qdrant and Neo4j, and fill them again from the record; resumes if interrupted", Args: cobra.NoArgs,
		RunE: callsBare(a, (*engine.Engine).Rebuild, func(rebuilt memory.Rebuilt) {
			if len(rebuilt.Indexes) == 0 {
				a.say("Nothing to rebuild: embedded indexes are built from the record whenever they are loaded.")
			} else {
				a.say("Rebuilt %s.", strings.Join(rebuilt.Indexes, " and "))
			}
		}),
	}
}

func (a *app) migrateCommand() *cobra.Command {
	var target string
	cmd := &cobra.Command{
		Use: "migrate --to servers|embedded", Short: "Copy the whole store between its folder and the servers; resumes if interrupted", Args: cobra.NoArgs,
		Long: "Copy the whole store from its folder to the servers that the settings name, or back.\n" +
			"The destination must be empty, and the source is left as it is.",
		Example: "  USE_EXTERNAL_STORES=true remrag migrate --to servers\n  USE_EXTERNAL_STORES=true remrag migrate --to embedded --data ./copy",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if target != "servers" && target != "embedded" {
				return fmt.Errorf("to: say where the store goes, with --to servers or --to embedded")
			}
			return a.withConfig(func(to engine.Config) error {
				if to.Record == nil {
					return memory.Errorf(memory.ErrInvalid, "postgres-url", "it is not set, so the record has nowhere else to be; "+
						"set REMRAG_POSTGRES_URL or USE_EXTERNAL_STORES. Qdrant and Neo4j alone need only `remrag rebuild`")
				}
				from := to
				from.Record, from.Working, from.Vectors, from.Graph = nil, nil, nil, nil
				if target == "embedded" {
					from, to = to, from
				}
				migrated, err := engine.Migrate(cmd.Context(), from, to)
				if err != nil {
					return err
				}
				return a.print(migrated, func() { a.say("Migrated %s. The source is unchanged.", count(migrated.Users, "user")) })
			})
		},
	}
	cmd.Flags().StringVar(&target, "to", "", "servers or embedded")
	return cmd
}
