package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"image/jpeg"
	"io"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/parity"
	"github.com/sambatch/sambatch/internal/testkit/smallhiera"
)

// serve has the output folder reviewed, with its own model, until stop is called.
func (w *workspace) serve() (address string, stop func()) {
	w.Helper()
	ctx, cancel := context.WithCancel(w.Context())
	announcement, stdout := io.Pipe()
	var stderr strings.Builder
	status := make(chan int, 1)
	go func() {
		status <- execute(ctx, []string{"serve", w.path("out"), "--device=cpu", "--listen=127.0.0.1:0"}, stdout, &stderr)
		stdout.Close()
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if <-status != exitDone {
			w.Errorf("the server has failed: %s", stderr.String())
		}
	})
	w.Cleanup(stop)
	line, err := bufio.NewReader(announcement).ReadString('\n')
	w.must(err)
	return strings.TrimSpace(strings.TrimPrefix(line, "listening on ")), stop
}

// shownObject is the object in a reply of the page's routes.
type shownObject struct {
	Digest, State string
	Area          int
	Prompt        json.RawMessage
}

func objectIn(t *testing.T, reply string) shownObject {
	t.Helper()
	var shown struct{ Object shownObject }
	if err := json.Unmarshal([]byte(reply), &shown); err != nil || shown.Object.Area == 0 {
		t.Fatalf("no mask in %.300s: %v", reply, err)
	}
	return shown.Object
}

func TestAClickOnThePageGivesTheRunsMask(t *testing.T) {
	for flags, isStored := range map[string]bool{
		"--save=masks,embeddings --preprocess=medsam --clip-to-box --grow=2": true,
		"--save=masks --bands=3,1,2 --stretch=2,98":                          false,
		"--save=masks --tile=64 --bands=2":                                   false,
	} {
		w := newWorkspace(t, "a.png")
		w.write("p.jsonl", `{"image": "a.png", "prompts": [{"box": [50, 14, 80, 34]}]}`)
		w.expect([3]int{1, 0, 0}, strings.Fields(flags)...)
		address, stop := w.serve()
		want := objectIn(t, askAPI(t, 200, "GET", address+"review/image?image=a.png&id=1", ""))
		step := fmt.Sprintf(`{"image": "a.png", "id": 1, "prompt": %s`, want.Prompt)
		reply := askAPI(t, 200, "POST", address+"review/correct", step+"}")
		if strings.Contains(reply, "needsEncoding") == isStored {
			t.Errorf("%s: %.100s", flags, reply)
		}
		if got := objectIn(t, askAPI(t, 200, "POST", address+"review/correct", step+`, "encode": true}`)); got.Digest != want.Digest {
			t.Errorf("%s: the click gives %d pixels, and the run gave %d", flags, got.Area, want.Area)
		}
		objectIn(t, askAPI(t, 200, "POST", address+"review/correct", step+"}")) // the embedding is cached by now
		picture, err := jpeg.DecodeConfig(strings.NewReader(askAPI(t, 200, "GET", address+"review/picture?image=a.png&window=8,0,88,40&side=20", "")))
		if err != nil || picture.Width != 20 || picture.Height != 10 {
			t.Errorf("%s: the picture is %v: %v", flags, picture, err)
		}
		stop()
	}
}

func TestThePageShowsASlicesOwnPixels(t *testing.T) {
	w := stackWorkspace(t)
	w.expect([3]int{4, 0, 0}, "--pages=all", "--save=masks")
	address, _ := w.serve()
	const name = "cells.tif/page-0003.tif"
	want := objectIn(t, askAPI(t, 200, "GET", address+"review/image?id=1&image="+name, ""))
	step := fmt.Sprintf(`{"image": %q, "id": 1, "prompt": %s, "encode": true}`, name, want.Prompt)
	if got := objectIn(t, askAPI(t, 200, "POST", address+"review/correct", step)); got.Digest != want.Digest {
		t.Errorf("the click gives %d pixels, and the run gave %d", got.Area, want.Area)
	}
	// Only the third slice is bright here.
	picture, err := jpeg.Decode(strings.NewReader(askAPI(t, 200, "GET", address+"review/picture?window=62,30,68,36&side=6&image="+name, "")))
	w.must(err)
	if level, _, _, _ := picture.At(3, 3).RGBA(); level < 0x8000 {
		t.Errorf("the level is %#x", level)
	}
}

func TestThePageShowsAnImageWhoseNameIsNotUTF8(t *testing.T) {
	w := newWorkspace(t, "a.png")
	if err := os.Rename(w.path("ph/a.png"), w.path("ph/\xff.png")); err != nil {
		t.Skip("this disk takes no such name: ", err)
	}
	w.write("p.jsonl", `{"image": "*", "prompts": [{"box": [10, 8, 60, 70]}]}`)
	w.expect([3]int{1, 0, 0}, "--save=masks")
	address, _ := w.serve()
	var list struct{ Masks []struct{ Image string } }
	w.must(json.Unmarshal([]byte(askAPI(t, 200, "GET", address+"review/order?offset=0&limit=1", "")), &list))
	askAPI(t, 200, "GET", address+"review/picture?window=0,0,9,9&side=9&image="+url.QueryEscape(list.Masks[0].Image), "")
}

func TestThePageRefusesWhatIsNotTheFolders(t *testing.T) {
	w := newWorkspace(t, "a.png", "b.png")
	w.write("private.png", smallPicture(t, 2))
	w.expect([3]int{2, 0, 0}, "--save=masks")
	for says, flags := range map[string][]string{
		"other weights":       {"--model", smallhiera.Write(t, smallhiera.Variant{})},
		"--preprocess sam":    {"--preprocess", "medsam"},
		"with --exif apply; ": {"--exif", "ignore", "--model", parity.TinyModel()},
	} {
		o := sambatchWith(t, append([]string{"serve", w.path("out"), "--device=cpu", "--listen=127.0.0.1:0"}, flags...)...)
		if o.status == exitDone || !strings.Contains(o.stderr, says) {
			t.Errorf("%v: status %d: %s", flags, o.status, o.stderr)
		}
	}

	address, _ := w.serve()
	picture := address + "review/picture?window=0,0,9,9&side=9&image="
	for _, name := range []string{"../private.png", w.path("private.png"), "../out/run.json", "%zz", ""} {
		askAPI(t, 404, "GET", picture+url.QueryEscape(name), "")
	}
	askAPI(t, 404, "GET", address+"assets/..%2Fpage.go", "")
	askAPI(t, 400, "GET", address+"review/picture?image=a.png&window=200,0,300,9&side=9", "")
	askAPI(t, 400, "GET", address+"review/picture?image=a.png&window=0,0,9,9&side=NaN", "")
	askAPI(t, 400, "GET", address+"review/masks?offset=-1&limit=1", "")
	askAPI(t, 422, "POST", address+"review/correct", `{"image": "a.png", "id": 1, "prompt": {"box": [1, 2, 3]}}`)
	askAPI(t, 422, "POST", address+"review/correct", `{"image": "a.png", "id": 1, "encode": true}`)
	askAPI(t, 409, "POST", address+"review/delete", `{"image": "a.png", "id": 1, "revision": "an earlier one"}`)

	w.write("ph/b.png", smallPicture(t, 2))
	askAPI(t, 409, "GET", picture+"b.png", "")
	askAPI(t, 409, "POST", address+"review/correct", `{"image": "b.png", "id": 1, "prompt": {"box": [1, 2, 30, 40]}, "encode": true}`)
	if list := askAPI(t, 200, "GET", address+"review/masks?offset=0&limit=9", ""); !strings.Contains(list, "b.png has changed") {
		t.Errorf("the list does not say why it has no picture: %.300s", list)
	}
}
