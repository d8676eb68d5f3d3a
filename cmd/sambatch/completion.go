package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch/internal/backend/devices"
	"github.com/sambatch/sambatch/internal/dataset"
	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/model/families"
	"github.com/sambatch/sambatch/internal/output"
)

var flagChoices = map[string][]string{
	"attention":           {"fused", "unfused"},
	"box-format":          {"xyxy", "xywh", "cxcywh"},
	"coco-segmentation":   output.COCOForms,
	"coordinates":         {"pixels", "fractions", "map"},
	"crowds":              {"keep", "prompt"},
	"dataset-format":      dataset.Formats,
	"device":              devices.Names,
	"embedding-type":      output.EmbeddingTypes,
	"engine":              {"native", "onnx"},
	"exif":                {"apply", "ignore"},
	"geojson-coordinates": output.GeoJSONCoordinates,
	"gpu":                 append(devices.CatalogNames(), allGPUs),
	"model":               families.Names(),
	"onnx-provider":       {"cpu", "cuda", "tensorrt"},
	"pages":               {"first", "all"},
	"precision":           devices.Precisions,
	"preprocess":          {"sam", "medsam", "micro-sam"},
	"save":                job.Kinds,
	"shard":               {"auto"},
	"yolo-lines":          {"box", "polygon", "obb", "pose", "track"},
}

// addCompletion needs the other commands, and the output, to be set already.
func addCompletion(root *cobra.Command) {
	for _, command := range root.Commands() {
		for flag := range flagChoices {
			_ = command.RegisterFlagCompletionFunc(flag, completeChoices(flag)) // it fails where there is no such flag
		}
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	examples := map[string]string{
		"bash": "  source <(sambatch completion bash)", "zsh": "  source <(sambatch completion zsh)", "fish": "  sambatch completion fish | source",
		"powershell": "  sambatch completion powershell | Out-String | Invoke-Expression",
	}
	completion.Example = examples["bash"] + "\n" + examples["fish"]
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}

// completeChoices completes the last item of a list. With no match, a model may still be a file.
func completeChoices(flag string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (matches []string, _ cobra.ShellCompDirective) {
		earlier := typed[:strings.LastIndex(typed, ",")+1]
		for _, choice := range flagChoices[flag] {
			if strings.HasPrefix(earlier+choice, typed) {
				matches = append(matches, earlier+choice)
			}
		}
		if flag == "model" {
			return matches, cobra.ShellCompDirectiveDefault
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}
