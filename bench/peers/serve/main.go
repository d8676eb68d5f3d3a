// Command serve is sambatch's side of the peer benchmarks. For each line on stdin it does one job, and prints the seconds that took.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"image"
	"log"
	"os"
	"time"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
)

const inputSize = 1024

var (
	job     = flag.String("job", "encoder", "encoder, decoder or loader")
	name    = flag.String("model", "", "checkpoint")
	file    = flag.String("image", "", "image file")
	options sambatch.Options
)

func main() {
	flag.IntVar(&options.Threads, "threads", 0, "CPU threads")
	flag.StringVar(&options.Device, "device", "cpu", "as in sambatch run")
	flag.StringVar(&options.Precision, "precision", "auto", "as in sambatch run")
	flag.BoolVar(&options.FastDecode, "fast-decode", false, "as in sambatch run")
	flag.Parse()
	run, err := prepare(context.Background())
	for requests := bufio.NewScanner(os.Stdin); err == nil && requests.Scan(); {
		start := time.Now()
		if err = run(); err == nil {
			fmt.Println(time.Since(start).Seconds())
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

// load returns the image at its full size, or as the encoder takes it.
func load(fit bool) (*imageio.Picture, error) {
	var reader imageio.Reader
	if options.FastDecode {
		reader.EnoughSide = inputSize
	}
	loaded, err := reader.Load(*file)
	if err != nil {
		return nil, err
	}
	img, err := loaded.Decode()
	if err != nil {
		return nil, err
	}
	defer img.Release()
	size := img.Size()
	if fit {
		size = imageio.Fit(size, inputSize)
	}
	return img.Resize(image.Rectangle{Max: img.Size()}, size), nil
}

func prepare(ctx context.Context) (func() error, error) {
	if *job == "loader" {
		return func() error {
			_, err := load(true)
			return err
		}, nil
	}
	picture, err := load(false)
	if err != nil {
		return nil, err
	}
	model, err := sambatch.Open(ctx, *name, &options)
	if err != nil {
		return nil, err
	}
	var embedding *sambatch.Embedding
	embed := func() (err error) {
		embedding, err = model.Embed(ctx, picture)
		return err
	}
	if *job == "encoder" {
		return embed, nil
	}
	everything := sambatch.DefaultAutoOptions()
	everything.PredIoUThresh = 0
	return func() error {
		_, err := model.SegmentAll(ctx, embedding, everything)
		return err
	}, embed()
}
