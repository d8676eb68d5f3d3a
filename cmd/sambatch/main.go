// Command sambatch runs Segment Anything over folders of images.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/version"
)

const (
	exitDone = iota
	exitCouldNotRun
	exitUsage
	exitSomeFailed
)

// errSomeFailed has no message of its own, because each failure has had one.
var errSomeFailed = errors.New("some images failed")

// errGPUFailed marks a run that lost its last GPU midway.
var errGPUFailed = errors.New("the GPU failed; finished images are kept, and the same command goes on from here")

func main() {
	abortOnCrash()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		stop() // a second signal then ends the process at once
		fmt.Fprintln(os.Stderr, "\nfinishing the work in flight; a second signal stops at once")
	})
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func rootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "sambatch",
		Short: "Segment Anything over folders of images",
		Example: `  sambatch run --images photos/ --batch 16
  sambatch plan --model vit_h --gpu t4`,
		Version:       version.Release(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.AddCommand(runCommand(), mergeCommand(), serveCommand(), planCommand(), benchCommand(), doctorCommand(), versionCommand())
	addCompletion(root)
	groupHelp(root)
	return root
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root, parsed := rootCommand(stdout, stderr), false
	// Cobra gets this far only with a command line that it could parse.
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(args)

	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errSomeFailed):
		return exitSomeFailed
	case errors.Is(err, errGPUFailed):
		fmt.Fprintf(stderr, "sambatch: %v\nsambatch: %v\n", err, errGPUFailed)
		return exitCouldNotRun // as for any interruption, which is what scripts run again after
	case !parsed || errors.Is(err, sambatch.ErrInvalid):
		fmt.Fprintf(stderr, "sambatch: %v\nSee '%s --help'.\n", err, command.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "sambatch: interrupted; the same command goes on from here")
		return exitCouldNotRun
	}
	fmt.Fprintf(stderr, "sambatch: %v\n", err)
	return exitCouldNotRun
}

func usageError(format string, args ...any) error {
	return fmt.Errorf("%w %s", sambatch.ErrInvalid, fmt.Sprintf(format, args...))
}
