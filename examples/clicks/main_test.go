package main

import (
	"image/png"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sambatch/sambatch"
)

func TestAClickGivesAMaskAroundIt(t *testing.T) {
	model, err := sambatch.Open(t.Context(), "../tiny/tiny_sam.pth", &sambatch.Options{Device: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	handler, err := newHandler(t.Context(), model, "../tiny/scenes/scene0000.png")
	if err != nil {
		t.Fatal(err)
	}
	get := func(target string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
		return response
	}
	for target, status := range map[string]int{"/": 200, "/photo": 200, "/mask": 400, "/mask?x=NaN&y=0": 400} {
		if got := get(target).Code; got != status {
			t.Errorf("%s: status %d", target, got)
		}
	}
	mask, err := png.Decode(get("/mask?x=0.4&y=0.6").Body)
	if err != nil {
		t.Fatal(err)
	}
	_, _, _, clicked := mask.At(mask.Bounds().Dx()*4/10, mask.Bounds().Dy()*6/10).RGBA()
	if _, _, _, corner := mask.At(0, 0).RGBA(); clicked == 0 || corner != 0 {
		t.Errorf("the mask is %d at the click and %d in the corner", clicked, corner)
	}
}
