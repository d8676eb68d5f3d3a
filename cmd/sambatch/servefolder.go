package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch/internal/reviewpage"
)

// openFolder comes before the model is loaded, and gives that the folder's weights and its way of reading images.
func (f *serveFlags) openFolder(ctx context.Context, out string, flags *pflag.FlagSet, _ io.Writer) (servedFolder, error) {
	page, err := reviewpage.Open(ctx, out)
	if err != nil {
		return nil, err
	}
	if err := f.adopt(page.Settings(), out, flags); err != nil {
		return nil, errors.Join(err, page.Close())
	}
	return page, nil
}

func (f *serveFlags) adopt(settings reviewpage.Settings, out string, flags *pflag.FlagSet) error {
	for flag, stored := range map[string]string{"preprocess": settings.Preprocess, "exif": settings.Exif} {
		if flags.Changed(flag) && flags.Lookup(flag).Value.String() != stored {
			return usageError("--%s: %s was made with --%s %s; leave the flag out", flag, out, flag, stored)
		}
	}
	settings.Apply(&f.options)
	if flags.Changed("model") {
		return nil
	}
	f.model = settings.Model
	if _, err := os.Stat(f.model); err != nil && isCheckpointPath(f.model) {
		return fmt.Errorf("%s was made with the model %s, which is not found from here; name its place with --model", out, f.model)
	}
	return nil
}

// isCheckpointPath tells a file's path from a model's name, which may have a dot too.
func isCheckpointPath(model string) bool {
	extension := filepath.Ext(model)
	return filepath.IsAbs(model) || extension == ".pth" || extension == ".pt" || extension == ".safetensors"
}
