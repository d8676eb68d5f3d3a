// Command encode is sambatch's side of the peer benchmark: encode CHECKPOINT IMAGE THREADS.
// For each line on stdin it embeds the image and prints the seconds that took.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/disintegration/imaging"

	"github.com/sambatch/sambatch"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: encode CHECKPOINT IMAGE THREADS")
	}
	if err := serve(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, checkpoint, imagePath, threadCount string) error {
	threads, err := strconv.Atoi(threadCount)
	if err != nil {
		return err
	}
	img, err := imaging.Open(imagePath)
	if err != nil {
		return err
	}
	model, err := sambatch.Open(ctx, checkpoint, &sambatch.Options{Device: "cpu", Threads: threads})
	if err != nil {
		return err
	}
	defer model.Close()
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		start := time.Now()
		if _, err := model.Embed(ctx, img); err != nil {
			return err
		}
		fmt.Println(time.Since(start).Seconds())
	}
	return nil
}
