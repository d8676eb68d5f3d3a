package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Help fits a terminal of the usual width. A flag's description starts at helpIndent.
const helpWidth, helpIndent = 80, 27

// flagGroups orders the help of run and plan, with what most people need first.
var flagGroups = []struct{ title, flags string }{
	{"Planning", "gpu count"},
	{"Input and output", "images dataset prompts out save overwrite prune shard"},
	{"Serving", "listen token-file allow-host queue cache-size"},
	{"Model and device", "model device precision batch points-per-batch threads max-memory attention preprocess"},
	{"Prompts", "dataset-format strict coordinates box-format yolo-lines crowds encoding multimask embeddings"},
	{"Automatic masks", "points-per-side pred-iou-thresh stability-score-thresh stability-score-offset box-nms-thresh " +
		"crop-n-layers crop-nms-thresh crop-overlap-ratio crop-n-points-downscale-factor roi roi-points seed"},
	{"Large and scientific images", "tile tile-overlap bands stretch pages"},
	{"Cleaning up masks", "clip-to-box min-mask-region-area largest-part grow max-mask-area no-overlap simplify"},
	{"Output formats", "coco-segmentation geojson-coordinates embedding-type invert transforms"},
	{"Reading images", "exif fast-decode max-pixels max-file-size"},
	{"ONNX Runtime", "engine onnx-encoder onnx-decoder onnx-provider onnx-library"},
	{"Reports", "json trace memory-snapshot help"},
}

// cobra has one table of template functions for the whole process.
func init() { cobra.AddTemplateFunc("flagHelp", flagHelp) }

// groupHelp replaces cobra's list of flags, which is neither grouped nor wrapped.
func groupHelp(root *cobra.Command) {
	const cobrasList = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), cobrasList, "{{flagHelp .LocalFlags}}", 1))
}

func flagHelp(flags *pflag.FlagSet) string {
	const fewFlags = 20
	var rest []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			rest = append(rest, flag)
		}
	})
	if len(rest) <= fewFlags {
		return describeFlags("Flags", rest)
	}
	var sections []string
	for _, group := range flagGroups {
		var members []*pflag.Flag
		for name := range strings.FieldsSeq(group.flags) {
			if i := slices.Index(rest, flags.Lookup(name)); i >= 0 {
				members = append(members, rest[i])
				rest = slices.Delete(rest, i, i+1)
			}
		}
		if members != nil {
			sections = append(sections, describeFlags(group.title, members))
		}
	}
	if len(rest) > 0 {
		sections = append(sections, describeFlags("Other flags", rest))
	}
	return strings.Join(sections, "\n\n")
}

func describeFlags(title string, flags []*pflag.Flag) string {
	lines := []string{title + ":"}
	for _, flag := range flags {
		value, description := pflag.UnquoteUsage(flag)
		if plain, isGosName := map[string]string{"int": "N", "uint": "N", "float": "X", "string": "NAME"}[value]; isGosName {
			value = plain
		}
		name := strings.TrimRight("  --"+flag.Name+" "+value, " ")
		if flag.Shorthand != "" {
			name = "  -" + flag.Shorthand + "," + name[1:]
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
			description += " (default " + strings.Trim(flag.DefValue, "[]") + ")"
		}
		if len(name) > helpIndent-2 {
			lines = append(lines, name)
			name = ""
		}
		for _, line := range wrap(description, helpWidth-helpIndent) {
			lines = append(lines, fmt.Sprintf("%-*s%s", helpIndent, name, line))
			name = ""
		}
	}
	return strings.Join(lines, "\n")
}

func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(" ")+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
