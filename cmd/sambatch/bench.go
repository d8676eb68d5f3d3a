package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/bench"
)

func benchCommand() *cobra.Command {
	var (
		name     string
		options  sambatch.Options
		duration time.Duration
		asJSON   bool
	)
	command := &cobra.Command{
		Use:     "bench",
		Short:   "Measure the encoder's speed on this machine",
		Example: "  sambatch bench --model vit_h --batch 8",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			model, err := openModel(command.Context(), name, options, command.ErrOrStderr())
			if err != nil {
				return err
			}
			defer model.Close()
			rate, err := bench.EncoderRate(command.Context(), model, duration)
			if err != nil {
				return err
			}
			flops := rate * float64(model.Plan().FLOPsPerImage)
			if asJSON {
				return json.NewEncoder(command.OutOrStdout()).Encode(map[string]float64{"images_per_second": rate, "flops_per_second": flops})
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%.3g images/s, %.3g TFLOP/s\n", rate, flops/1e12)
			return err
		},
	}
	addModelFlags(command.Flags(), &name, &options)
	command.Flags().DurationVar(&duration, "time", 3*time.Second, "the least time to measure for")
	command.Flags().BoolVar(&asJSON, "json", false, "print the result as an object")
	return command
}
