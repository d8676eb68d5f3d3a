package dataset

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sambatch/sambatch"
)

func TestPromptFilesAsEditorsSaveThem(t *testing.T) {
	const text = `{"image": "a/é.jpg", "prompts": [{"points": [[4, 6.5], [1, 2]], "labels": [1, 0]}]}` + "\n" +
		`{"image": ".\\a\\é.jpg", "id": 7, "prompts": [{"box": [0, 1, 5e1, "80"]}]}`
	want := map[string][]sambatch.Prompt{"a/é.jpg": {
		{Points: []sambatch.Point{{X: 4, Y: 6.5}, {X: 1, Y: 2, Background: true}}}, {Box: &sambatch.Box{Y0: 1, X1: 50, Y1: 80}},
	}}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, form := range []string{text, "\ufeff" + text + "\n", strings.ReplaceAll(text, "\n", "\r\n\r\n"), wide} {
		if got, err := parseJSONLines([]byte(form)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %v, %v", form, got, err)
		}
	}
}

func TestBadPromptsNameTheLineAndTheCause(t *testing.T) {
	for prompt, cause := range map[string]string{
		`{}`:                                    "neither",
		`{"points": [[1]]}`:                     "point 1 is not",
		`{"points": [[1, null]]}`:               "point 1 is not",
		`{"points": [1, 2]}`:                    "cannot hold",
		`{"points": [[1, 2]], "labels": []}`:    "1 points but 0 labels",
		`{"points": [[1, 2]], "labels": [2]}`:   "label 1",
		`{"points": [[1, 2]], "label": [0]}`:    "unknown field",
		`{"box": [10, 10, 5, 20]}`:              "left, top",
		`{"box": [0, 0, 1e999, 1]}`:             "left, top",
		`{"box": [0, 0, 1, 1]} {"box": [0, 0]}`: "invalid character",
	} {
		_, err := parseJSONLines([]byte(promptExample + "\n\n" + `{"image": "b.jpg", "prompts": [` + prompt + "]}"))
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", prompt, err)
		}
	}
}

func FuzzJSONLines(f *testing.F) {
	f.Add([]byte(promptExample))
	f.Fuzz(func(t *testing.T, data []byte) {
		byImage, _ := parseJSONLines(data)
		for _, prompts := range byImage {
			for _, p := range prompts {
				if len(p.Points) == 0 && p.Box == nil || p.Box != nil && !(p.Box.X0 <= p.Box.X1 && p.Box.Y0 <= p.Box.Y1) {
					t.Fatalf("%+v passed", p)
				}
			}
		}
	})
}

func TestFailedWriteKeepsTheOldFileAndLeavesNoDraft(t *testing.T) {
	folder, full := Folder(t.TempDir()), errors.New("the disk is full")
	write := func(name, text string, outcome error) error {
		return folder.Write(name, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, outcome)
		})
	}
	if err := write("a/b", "old", nil); err != nil {
		t.Fatal(err)
	}
	if err := write("a/b", strings.Repeat("new", 1<<20), full); !errors.Is(err, full) {
		t.Fatalf("got %v", err)
	}
	left, _ := os.ReadDir(filepath.Join(string(folder), "a"))
	if text, _ := os.ReadFile(filepath.Join(string(folder), "a", "b")); string(text) != "old" || len(left) != 1 {
		t.Fatalf("the folder has %v", left)
	}
	if write("a/../../b", "", nil) == nil {
		t.Fatal("a file went outside the folder")
	}
}

func TestNpyHeaderIsNumPys(t *testing.T) {
	want, err := os.ReadFile("../../testdata/tiny.portrait.png.npy")
	if got := npyHeader([]int{1, 256, 16, 16}); err != nil || string(got) != string(want[:128]) {
		t.Fatalf("got %q, %v", got, err)
	}
}
