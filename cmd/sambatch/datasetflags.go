package main

import "github.com/spf13/pflag"

// addDataset's flags say where the prompts are.
func (f *runFlags) addDataset(flags *pflag.FlagSet) {
	flags.StringVar(&f.Prompts, "prompts", "", "COCO, CSV or JSON Lines `FILE`, or YOLO label folder; without it, masks are automatic")
}

func (f *runFlags) settleDataset(*pflag.FlagSet) error {
	if f.Images == "" {
		return usageError("command: --images must name a folder of images")
	}
	return nil
}
