package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) keysCommand() *cobra.Command {
	return group("keys", "Create, list and revoke keys for the HTTP API",
		a.createKeyCommand(),
		&cobra.Command{
			Use: "list", Short: "List every key, without its secret", Args: cobra.NoArgs,
			RunE: callsBare(a, (*engine.Engine).Keys, a.showKeys),
		},
		&cobra.Command{
			Use: "revoke ID", Short: "End a key at once", Args: oneID,
			RunE: func(cmd *cobra.Command, args []string) error {
				return call(a, cmd, asOperator((*engine.Engine).RevokeKey), args[0], func(key memory.APIKey) { a.say("Revoked %s.", key.ID) })
			},
		},
	)
}

func (a *app) createKeyCommand() *cobra.Command {
	var grant memory.Grant
	cmd := &cobra.Command{
		Use: "create", Short: "Create a key and print it, once; from then on every route but health needs one", Args: cobra.NoArgs,
		Example: "  remrag keys create --tenant acme --user u1 --read-only",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An unset shell variable must not make a key for every user.
			if cmd.Flags().Changed("user") && grant.User == "" {
				return memory.Errorf(memory.ErrInvalid, "user", "it is blank; name one, or leave the flag out")
			}
			grant.Tenant = a.settings.tenant
			return call(a, cmd, (*engine.Engine).CreateKey, grant, func(key memory.APIKey) {
				a.note("Created %s. Keep the key below: it cannot be shown again.", key.ID)
				a.say("%s", key.Secret)
			})
		},
	}
	cmd.Flags().StringVar(&grant.Name, "name", "", "a label, to tell keys apart")
	cmd.Flags().StringVarP(&grant.User, "user", "u", "", "the only user that it can name")
	cmd.Flags().BoolVar(&grant.ReadOnly, "read-only", false, "let it change nothing")
	cmd.Flags().Float64Var(&grant.RateLimit, "rate-limit", 0, "requests a second (default: the server's)")
	return cmd
}

func (a *app) showKeys(page memory.Page[memory.APIKey]) {
	if len(page.Items) == 0 {
		a.note("No keys.")
		return
	}
	rows := [][]string{{"ID", "NAME", "TENANT", "USER", "ACCESS", "RATE", "CREATED"}}
	for _, key := range page.Items {
		access, rate := "read-write", "-"
		if key.ReadOnly {
			access = "read-only"
		}
		if !key.Revoked.IsZero() {
			access = "revoked"
		}
		if key.RateLimit > 0 {
			rate = fmt.Sprintf("%g/s", key.RateLimit)
		}
		rows = append(rows, []string{key.ID, cmp.Or(key.Name, "-"), cmp.Or(key.Tenant, "-"), cmp.Or(key.User, "any"), access, rate, minute(key.Created)})
	}
	a.table(rows)
}
