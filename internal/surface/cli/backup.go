package cli

import (
	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup FOLDER", Short: "Copy the live embedded store; to restore, use the folder as --data", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				path, err := e.Backup(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return a.print(map[string]string{"path": path}, func() { a.say("%s", path) })
			})
		},
	}
}
