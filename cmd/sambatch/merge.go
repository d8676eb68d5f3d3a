package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch/internal/job"
)

// mergeSummary is what --json prints.
type mergeSummary struct {
	Shards     int   `json:"shards"`
	Unfinished []int `json:"unfinished"`
	Done       int   `json:"done"`
	Failed     int   `json:"failed"`
	Left       int   `json:"left"`
	OutOfDate  int   `json:"out_of_date"`
	entrySummary
	correctionSummary
}

func mergeCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "merge OUT",
		Short: "Check that all shards are done, and write the combined files",
		Example: `  sambatch run --images photos/ --out results/ --save coco --shard 0/2
  sambatch run --images photos/ --out results/ --save coco --shard 1/2
  sambatch merge results/`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError("command: name one folder, the shards' --out")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(command *cobra.Command, args []string) error {
			shown := &imageProgress{out: command.ErrOrStderr()}
			m, err := job.Merge(command.Context(), args[0], shown.Notice)
			if err == nil && asJSON {
				summary := mergeSummary{
					m.Shards, append([]int{}, m.Unfinished...), m.Done, m.Failed, m.Left, m.OutOfDate,
					summariseEntries(m.Entries), correctionSummary(m.Corrections),
				}
				err = json.NewEncoder(command.OutOrStdout()).Encode(summary)
			}
			if m.Uncorrected > 0 {
				fmt.Fprintf(command.ErrOrStderr(), "new corrections wait for %s; their shards apply them when they run again\n",
					counted(m.Uncorrected, "image"))
			}
			switch {
			case err != nil:
				return err
			case m.Unfinished != nil:
				return fmt.Errorf("not finished: shard %s of %d, with %s left; wait for any that are running, run the others again, and then merge",
					strings.ReplaceAll(strings.Trim(fmt.Sprint(m.Unfinished), "[]"), " ", ", "), m.Shards, counted(m.Left, "image"))
			}
			fmt.Fprintf(command.ErrOrStderr(), "%s merged: %d done, %d failed; results are in %s\n", counted(m.Shards, "shard"), m.Done, m.Failed, args[0])
			reportState(command.ErrOrStderr(), m.State, args[0])
			if m.Failed > 0 {
				fmt.Fprintf(command.ErrOrStderr(), "%s has each failure's cause\n", filepath.Join(args[0], "journal.jsonl"))
			}
			if m.Failed > 0 || m.Entries.Skipped > 0 {
				return errSomeFailed
			}
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a summary object on stdout")
	return command
}
