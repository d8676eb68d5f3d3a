package sambatch_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/sambatch/sambatch"
)

func ExampleModel_Run() {
	ctx := context.Background()
	model, err := sambatch.Open(ctx, "examples/tiny/tiny_sam.pth", nil) // "vit_b" for photos
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	inputs := []sambatch.Input{{
		Path:    "examples/tiny/scenes/scene0000.png",
		Prompts: []sambatch.Prompt{{Points: []sambatch.Point{{X: 120, Y: 200}}, Multimask: true}},
	}}
	for result, err := range model.Run(ctx, slices.Values(inputs)) {
		if err != nil || result.Err != nil {
			fmt.Println(err, result.Err)
			continue
		}
		fmt.Println(result.Embedding.Shape(), len(result.Masks), "masks")
	}
	// Output: [1 256 16 16] 3 masks
}
