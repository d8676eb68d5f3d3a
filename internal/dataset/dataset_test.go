package dataset

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFailedWriteKeepsTheOldFileAndLeavesNoDraft(t *testing.T) {
	folder, full := Folder{Path: t.TempDir()}, errors.New("the disk is full")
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
	left, _ := os.ReadDir(filepath.Join(folder.Path, "a"))
	if text, _ := os.ReadFile(filepath.Join(folder.Path, "a", "b")); string(text) != "old" || len(left) != 1 {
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

func FuzzNpy(f *testing.F) {
	f.Add(append(npyHeader([]int{1, 256, 1, 1}), make([]byte, 1024)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if values, ok := parseNpy(data); ok && 128+4*len(values) != len(data) {
			t.Fatalf("%d values came from %d bytes", len(values), len(data))
		}
	})
}
