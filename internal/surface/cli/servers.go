package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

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
