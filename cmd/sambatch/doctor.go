package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch/internal/backend"
	"github.com/sambatch/sambatch/internal/backend/backendtest"
	"github.com/sambatch/sambatch/internal/backend/cpu"
	"github.com/sambatch/sambatch/internal/backend/cuda"
	"github.com/sambatch/sambatch/internal/cudrv"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/kernels"
)

// diagnosis is what doctor finds.
type diagnosis struct {
	PTX       string            `json:"ptx_sha256"`
	WhyNoGPU  string            `json:"why_no_gpu,omitempty"`
	Devices   []deviceHealth    `json:"devices"`
	Libraries map[string]string `json:"image_libraries"`
}

type deviceHealth struct {
	ID         string        `json:"id"`
	Name       string        `json:"name"`
	FreeBytes  int64         `json:"free_bytes"`
	Capability int           `json:"compute_capability,omitempty"`
	Driver     string        `json:"driver_cuda_version,omitempty"`
	Library    string        `json:"cublaslt,omitempty"`
	Checks     []checkResult `json:"checks"`
}

type checkResult struct {
	Precision   string   `json:"precision"`
	Unsupported string   `json:"unsupported,omitempty"`
	Passed      int      `json:"passed"`
	TooLarge    int      `json:"too_large"`
	Failures    []string `json:"failures"`
	// Tuning is a GPU's.
	Tuning *backend.Tuning `json:"tuning,omitempty"`
}

func doctorCommand() *cobra.Command {
	var full, asJSON bool
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Show the devices and libraries, and check each kernel",
		Example: "  sambatch doctor\n  sambatch doctor --full --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			d := diagnose(command.Context(), full)
			if err := command.Context().Err(); err != nil {
				return err
			}
			if !asJSON {
				d.print(command.OutOrStdout())
			} else if err := json.NewEncoder(command.OutOrStdout()).Encode(d); err != nil {
				return err
			}
			for _, device := range d.Devices {
				if slices.ContainsFunc(device.Checks, func(c checkResult) bool { return len(c.Failures) > 0 }) {
					return fmt.Errorf("%s failed a check; choose another with --device, and report this output", device.ID)
				}
			}
			return nil
		},
	}
	command.Flags().BoolVar(&full, "full", false, "run every case, on a GPU at the models' true sizes too")
	command.Flags().BoolVar(&asJSON, "json", false, "print the findings as an object")
	return command
}

func diagnose(ctx context.Context, full bool) diagnosis {
	cases := slices.DeleteFunc(backendtest.Cases(), func(c backendtest.Case) bool { return !full && !c.Essential })
	processor := cpu.Find()
	onCPU := deviceHealth{ID: processor.ID, Name: processor.Name, FreeBytes: processor.FreeBytes}
	for _, precision := range []graph.Type{graph.Float32, graph.Int16} {
		check := func(c backendtest.Case) error { return c.Check(ctx, cpu.New(2), precision) }
		onCPU.Checks = append(onCPU.Checks, runChecks(precision, cases, check))
	}
	d := diagnosis{PTX: kernels.Hash(), Devices: []deviceHealth{onCPU}}
	d.Libraries = map[string]string{}
	for name, err := range imageio.Libraries() {
		if d.Libraries[name] = "in use"; err != nil {
			d.Libraries[name] = "not in use: " + err.Error()
		}
	}
	gpus, err := cuda.Find()
	if err != nil {
		d.WhyNoGPU = err.Error()
	}
	for _, gpu := range gpus {
		health := deviceHealth{ID: gpu.ID(), Name: gpu.Name, Capability: gpu.Capability, Driver: cuda.Version(gpu.DriverVersion)}
		for _, precision := range []graph.Type{graph.Float16, graph.BFloat16, graph.Float32, graph.Int8} {
			own := cases
			if full && precision != graph.Float32 {
				own = slices.Concat(cases, backendtest.FullSizeCases())
			}
			health.Checks = append(health.Checks, health.check(ctx, gpu, precision, own, full))
		}
		d.Devices = append(d.Devices, health)
	}
	return d
}

func (h *deviceHealth) check(ctx context.Context, gpu cuda.GPU, precision graph.Type, cases []backendtest.Case, full bool) checkResult {
	if err := gpu.Supports(precision); err != nil {
		return checkResult{Precision: precision.String(), Unsupported: err.Error()}
	}
	result := checkResult{Precision: precision.String()}
	device, err := cuda.Open(gpu, precision)
	if err == nil {
		h.Library = device.Library()
		result = runChecks(precision, cases, func(c backendtest.Case) error {
			if err := device.Check(ctx, c); err != nil || !full {
				return err
			}
			return device.CheckReplay(ctx, c)
		})
		// Our own kernels are what cuBLASLt and graphs are judged by.
		if len(result.Failures) == 0 {
			if err := device.CheckSpeedUps(ctx); err != nil {
				result.Failures = append(result.Failures, err.Error())
			}
		}
		result.Tuning = new(device.Tuning())
		h.FreeBytes, _, err = gpu.Memory()
		err = errors.Join(err, device.Close())
	}
	if err != nil {
		result.Failures = append(result.Failures, err.Error())
	}
	return result
}

func runChecks(precision graph.Type, cases []backendtest.Case, check func(backendtest.Case) error) checkResult {
	result := checkResult{Precision: precision.String(), Failures: []string{}}
	for _, c := range cases {
		switch err := check(c); {
		case err == nil:
			result.Passed++
		case c.Sampled && errors.Is(err, cudrv.ErrOutOfMemory):
			result.TooLarge++
		default:
			result.Failures = append(result.Failures, err.Error())
		}
	}
	return result
}

func printTuning(out io.Writer, tuning backend.Tuning) {
	for _, warning := range tuning.Warnings {
		fmt.Fprintf(out, "    warning: %s\n", warning)
	}
	fmt.Fprintf(out, "    %s replayed\n", counted(int(tuning.Replays), "graph"))
	for _, race := range tuning.Products {
		detail := race.Note
		if detail == "" {
			detail = fmt.Sprintf("ours %.3g ms, cuBLASLt %.3g ms", race.OurMilliseconds, race.LibraryMilliseconds)
		}
		fmt.Fprintf(out, "    %s: %s won (%s)\n", race.Shape, race.Winner, detail)
	}
}

func (d diagnosis) print(out io.Writer) {
	for _, device := range d.Devices {
		fmt.Fprintf(out, "%s: %s, %d MiB free\n", device.ID, device.Name, device.FreeBytes>>20)
		if device.Driver != "" {
			fmt.Fprintf(out, "  compute capability %.1f, driver for CUDA %s\n  cuBLASLt: %s\n", float64(device.Capability)/10, device.Driver, device.Library)
		}
		for _, c := range device.Checks {
			switch {
			case c.Unsupported != "":
				fmt.Fprintf(out, "  %s: %s\n", c.Precision, c.Unsupported)
			case c.TooLarge > 0:
				fmt.Fprintf(out, "  %s: %s passed, and %d did not fit its memory\n", c.Precision, counted(c.Passed, "check"), c.TooLarge)
			default:
				fmt.Fprintf(out, "  %s: %s passed\n", c.Precision, counted(c.Passed, "check"))
			}
			for _, failure := range c.Failures {
				fmt.Fprintf(out, "    FAILED %s\n", failure)
			}
			if c.Tuning != nil {
				printTuning(out, *c.Tuning)
			}
		}
	}
	if d.WhyNoGPU != "" {
		fmt.Fprintf(out, "no GPU: %s\n", d.WhyNoGPU)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Libraries)) {
		fmt.Fprintf(out, "%s: %s\n", name, d.Libraries[name])
	}
	fmt.Fprintf(out, "GPU kernels: %s\n", d.PTX)
}
