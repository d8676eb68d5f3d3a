package main

import (
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch/internal/version"
)

func versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "version",
		Short:   "Show the release, and what it was built from",
		Example: "  sambatch version\n  sambatch version --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			system := runtime.GOOS + "/" + runtime.GOARCH
			if asJSON {
				return json.NewEncoder(command.OutOrStdout()).Encode(map[string]string{"version": version.Release(), "commit": version.Commit(), "go": runtime.Version(), "system": system})
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "sambatch %s (commit %s, %s, %s)\n", version.Release(), version.Commit(), runtime.Version(), system)
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print them as an object")
	return command
}
