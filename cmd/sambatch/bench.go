package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/bench"
	"github.com/sambatch/sambatch/internal/backend/cpu"
	"github.com/sambatch/sambatch/internal/backend/devices"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/report"
	"github.com/sambatch/sambatch/internal/wholefile"
)

type benchFlags struct {
	report.Sweep
	device, out string
	json        bool
}

func benchCommand() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure speed, memory and error here, and write a report",
		Example: `  sambatch bench
  sambatch bench --model vit_b,vit_h --precision bf16 --batch 4,8`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return f.run(command.Context(), command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.Models, "model", nil, "a `LIST`; vit_b, vit_l and vit_h have seeded weights here (default by device)")
	flags.StringSliceVar(&f.Precisions, "precision", nil, "a `LIST` (default by device)")
	flags.IntSliceVar(&f.Batches, "batch", nil, "a `LIST` (default by device)")
	flags.StringSliceVar(&f.Attentions, "attention", nil, "a `LIST` (default fused,unfused); unfused runs at the first batch only")
	flags.StringVar(&f.device, "device", "auto", "auto, cpu, cuda or cuda:N")
	flags.Var((*countOrAuto)(&f.Threads), "threads", "CPU threads")
	flags.IntVar(&f.Rounds, "rounds", 3, "how often each rate is measured")
	flags.DurationVar(&f.Round, "time", time.Second, "about how long a round lasts, if one batch takes less")
	flags.StringVar(&f.out, "out", "bench/reports", "`DIR` for the JSON, Markdown and HTML files")
	flags.BoolVar(&f.json, "json", false, "print the report as an object")
	command.AddCommand(&cobra.Command{
		Use: "compare REPORT.json...", Short: "Set reports side by side", Example: "  sambatch bench compare bench/reports/a.json bench/reports/b.json",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			return compareReports(command.OutOrStdout(), paths)
		},
	})
	return command
}

func (f *benchFlags) run(ctx context.Context, stdout, stderr io.Writer) error {
	if f.Rounds < 1 || slices.ContainsFunc(f.Batches, func(batch int) bool { return batch < 1 }) {
		return usageError("--rounds or --batch: use whole numbers from 1")
	}
	device, err := f.chooseDevice()
	if err != nil {
		return err
	}
	fmt.Fprintf(stderr, "measuring on %s\n", device.Name)
	f.OnCase = func(c report.Case) {
		outcome := "skipped: " + c.Skipped
		if c.Measured != nil {
			outcome = fmt.Sprintf("%.3g images/s", c.Measured.Encoder.Median)
		}
		fmt.Fprintf(stderr, "%s, %s weights: %s\n", c.Name(), c.Weights, outcome)
	}
	measured, err := bench.Run(ctx, f.Sweep, device)
	if err != nil {
		return err
	}
	name := report.FileName(measured.Device)
	path := filepath.Join(f.out, name)
	if own := report.UserFolder(); own != "" {
		_ = writeFile(filepath.Join(own, name+".json"), wholefile.JSON(measured, "  ")) // it only helps --batch auto
	}
	for extension, write := range map[string]func(io.Writer, *report.Report) error{".md": report.WriteMarkdown, ".html": report.WriteHTML} {
		if err := writeFile(path+extension, func(w io.Writer) error { return write(w, measured) }); err != nil {
			return err
		}
	}
	if err := writeFile(path+".json", wholefile.JSON(measured, "  ")); err != nil {
		return err
	}
	fmt.Fprintf(stderr, "open %s to see the report\n", path+".html")
	if f.json {
		return json.NewEncoder(stdout).Encode(measured)
	}
	return nil
}

func compareReports(stdout io.Writer, paths []string) error {
	all := make([]*report.Report, len(paths))
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if all[i], err = report.Parse(data); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return report.Compare(stdout, all)
}

// chooseDevice takes the CPU for a sweep that has int8 or int16 in it. Of several GPUs, it takes the first.
func (f *benchFlags) chooseDevice() (sambatch.Device, error) {
	name := f.device
	onlyOnCPU := func(precision string) bool {
		return precision == graph.Int8.String() || precision == graph.Int16.String()
	}
	if name == devices.Auto && slices.ContainsFunc(f.Precisions, onlyOnCPU) {
		name = cpu.ID
	}
	device, err := devices.Find(name)
	if err != nil {
		return sambatch.Device{}, err
	}
	return sambatch.Device(device.Info()), nil
}
