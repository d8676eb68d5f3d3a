package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/server"
)

func serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve [OUT]",
		Short: "Review and correct a folder's masks, or serve the HTTP API",
		Example: `  sambatch serve sambatch-out
  sambatch serve --model vit_b --listen 127.0.0.1:8080
  sambatch serve --listen 0.0.0.0:8080 --token-file token.txt`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.settle(command.Flags()); err != nil {
				return err
			}
			var page servedFolder
			if len(args) > 0 {
				var err error
				if page, err = f.openFolder(command.Context(), args[0], command.Flags(), command.ErrOrStderr()); err != nil {
					return err
				}
				defer page.Close()
			}
			return f.serve(command.Context(), page, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	f.add(command.Flags())
	return command
}

// servedFolder is an output folder that is open for review.
type servedFolder interface {
	// Mount adds the page's routes, once the model is loaded.
	Mount(*server.Server) error
	Close() error
}

// openFolder comes before the model is loaded. It makes the folder's model and settings the defaults of f.model and
// f.options, where their flags were not given.
func (f *serveFlags) openFolder(_ context.Context, out string, _ *pflag.FlagSet, _ io.Writer) (servedFolder, error) {
	return nil, usageError("%s: this build has no review page", out)
}

// serve takes the end of ctx as a request to finish the requests in progress. Page is nil without a folder.
func (f *serveFlags) serve(ctx context.Context, page servedFolder, stdout, stderr io.Writer) error {
	// The port comes first, so that one in use costs no download.
	listener, err := net.ListenTCP("tcp", f.address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()

	options := f.limits.Budget(f.options)
	options.OtherBytes += liveBytes()
	model, err := openModel(ctx, f.model, options, stderr)
	if errors.Is(err, sambatch.ErrNoRoom) {
		return fmt.Errorf("%w; a server also needs less with a lower --queue, --cache-size or --max-pixels", err)
	}
	if err != nil {
		return err
	}
	defer model.Close()
	defer keepToPlan(model.Plan())()

	s := server.New(model, server.Config{Access: f.access, Limits: f.limits, Logger: warnings(stderr)})
	if page != nil {
		if err := page.Mount(s); err != nil {
			return err
		}
	}
	fmt.Fprintf(stdout, "listening on http://%s/\n", reachableAt(listener.Addr().(*net.TCPAddr)))
	return s.Serve(ctx, listener)
}

// reachableAt turns "every address" into one that a browser on this machine can open.
func reachableAt(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return fmt.Sprintf("localhost:%d", address.Port)
	}
	return address.String()
}
