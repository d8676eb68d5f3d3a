package output

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/wholefile"
)

// bufferSink keeps the last file that it is given.
type bufferSink struct{ bytes.Buffer }

func (s *bufferSink) File(_ string, content wholefile.Content) error { s.Reset(); return content(s) }
func (s *bufferSink) Link(Link) error                                { return nil }

// sceneRun reads a transforms.json beside images/a.png, whose mask is done.
func sceneRun(t *testing.T, root string, text []byte) (*Run, error) {
	file := filepath.Join(root, "transforms.json")
	if err := os.WriteFile(file, text, 0o666); err != nil {
		t.Fatal(err)
	}
	transforms, err := ReadTransforms(file, map[string]string{filepath.Join(root, "images", "a.png"): "a.png"})
	find := func(name string) Outcome { return Outcome{Name: name, Done: true, Saved: []string{Nerfstudio.Name}} }
	return &Run{Transforms: transforms, Find: find}, err
}

func TestOnADiskWithoutLinksFramesGetAbsolutePaths(t *testing.T) {
	root := t.TempDir()
	run, err := sceneRun(t, root, []byte(`{"frames": [{"file_path": "images\\a.png"}], "val_filenames": ["images/a.png"]}`))
	if err != nil || os.Mkdir(filepath.Join(root, "images"), 0o777) != nil {
		t.Fatal(err)
	}
	run.NoLinks = true
	var sink bufferSink
	var got struct {
		Frames []map[string]string
		Val    []string `json:"val_filenames"`
	}
	if writeTransforms(&sink, run) != nil || json.Unmarshal(sink.Bytes(), &got) != nil {
		t.Fatal(sink.String())
	}
	want := filepath.Join(root, "images", "a.png")
	if got.Frames[0]["file_path"] != want || got.Val[0] != want || nerfstudioLinks(run) != nil {
		t.Error(got, nerfstudioLinks(run))
	}
}

func TestInvalidTransformsAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"{\"frames\": [],\n\"fl_x\": NaN}":     "line 2, is not valid JSON",
		`{"images": []}`:                       `has no list of "frames"`,
		`{"frames": [{"file_path": "b.png"}]}`: `frame "b.png" is not among the images`,
	} {
		if _, err := sceneRun(t, t.TempDir(), []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func FuzzTransforms(f *testing.F) {
	f.Add([]byte(`{"frames": [{"file_path": "./images/a", "mask_path": "m.png", "depth_file_path": "../d"}], "train_filenames": ["x"]}`))
	f.Add([]byte(`{"frames": [null], "ply_file_path": 1}`))
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		run, err := sceneRun(t, root, text)
		if err != nil {
			return
		}
		var sink bufferSink
		if err := writeTransforms(&sink, run); err != nil || !json.Valid(sink.Bytes()) {
			t.Fatal(err, sink.String())
		}
	})
}
