// Command clicks embeds one image, and then serves a page on which each click gives a mask.
//
//	go run ./examples/clicks -image examples/photos/coffee.jpg
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"image/png"
	"io"
	"log"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sambatch/sambatch"
)

// The picture is scaled and the mask is not, so the script sends fractions of its width and height.
const page = `<!doctype html><title>Click on an object</title>
<div style="position: relative; width: fit-content; cursor: crosshair">
<img id="photo" src="/photo" style="display: block; max-height: 95vh" alt="The photo">
<img id="mask" style="position: absolute; inset: 0; width: 100%; opacity: .6; filter: invert(.5) sepia(1) saturate(20) hue-rotate(180deg); pointer-events: none" alt="">
</div>
<script>photo.onclick = e => mask.src = "/mask?x=" + e.offsetX / photo.width + "&y=" + e.offsetY / photo.height</script>`

func main() {
	name := flag.String("model", "vit_b", "vit_b, vit_l, vit_h or a checkpoint")
	path := flag.String("image", "examples/photos/coffee.jpg", "image file")
	port := flag.Int("port", 8080, "port on 127.0.0.1")
	flag.Parse()

	model, err := sambatch.Open(context.Background(), *name, nil)
	if err != nil {
		log.Fatal(err)
	}
	handler, err := newHandler(context.Background(), model, *path)
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{Addr: fmt.Sprint("127.0.0.1:", *port), Handler: handler, ReadHeaderTimeout: time.Minute}
	log.Printf("open http://%s", server.Addr)
	log.Fatal(server.ListenAndServe())
}

func newHandler(ctx context.Context, model *sambatch.Model, path string) (http.Handler, error) {
	// Run reads the file and turns it upright. Embed would do for an image that is in memory.
	var photo sambatch.Result
	for result, err := range model.Run(ctx, slices.Values([]sambatch.Input{{Path: path}})) {
		if photo = result; err != nil || result.Err != nil {
			return nil, errors.Join(err, result.Err)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	mux.HandleFunc("GET /photo", func(w http.ResponseWriter, _ *http.Request) { _ = png.Encode(w, photo.Resized) })
	mux.HandleFunc("GET /mask", func(w http.ResponseWriter, r *http.Request) {
		x, xErr := strconv.ParseFloat(r.FormValue("x"), 64)
		y, yErr := strconv.ParseFloat(r.FormValue("y"), 64)
		click := sambatch.Point{X: x * float64(photo.Size.X), Y: y * float64(photo.Size.Y)}
		if xErr != nil || yErr != nil {
			http.Error(w, "give x and y, from 0 to 1", http.StatusBadRequest)
			return
		}
		switch masks, err := model.Segment(r.Context(), photo.Embedding, sambatch.Prompt{Points: []sambatch.Point{click}}); {
		case errors.Is(err, sambatch.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			_ = png.Encode(w, masks[0].Image()) // it fails only if the browser has gone
		}
	})
	return mux, nil
}
