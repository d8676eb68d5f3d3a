package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/sambatch/sambatch"
)

// openModel shows any download, and then says where and how the model runs.
func openModel(ctx context.Context, name string, options sambatch.Options, stderr io.Writer) (*sambatch.Model, error) {
	if options.Threads > 0 && options.Threads < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(options.Threads) // so that the loader and the writer keep within the limit too
	}
	download := downloadProgress{out: stderr, model: name}
	options.OnDownload = download.update
	model, err := sambatch.Open(ctx, name, &options)
	download.finish()
	if err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // the buffers that the weights came through

	plan := model.Plan()
	if plan.WhyNoGPU != "" {
		fmt.Fprintf(stderr, "using the CPU: %s\n", plan.WhyNoGPU)
	}
	if name != plan.Architecture {
		name += " (" + plan.Architecture + ")"
	}
	fmt.Fprintf(stderr, "%s on %s, %s, %s, batch %d, %d MiB\n",
		name, plan.Device.Name, counted(plan.Threads, "thread"), plan.Precision, plan.Batch, plan.PlannedBytes>>20)
	return model, nil
}
