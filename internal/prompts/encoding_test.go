package prompts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func folderOf(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func TestClassNamesInGBK(t *testing.T) {
	labels := folderOf(t, map[string]string{"a.txt": "1 .5 .5 .2 .2", "classes.txt": "\xd4\xb2\xc5\xcc\r\n\xb7\xbd\xbf\xe9\r\n"})
	named, err := Read(labels, "images", []string{"a.png"}, Options{Encoding: "gbk"})
	if err != nil || !slices.Equal(named.Classes, []string{"圆盘", "方块"}) || named.Warnings != nil {
		t.Fatalf("got %+v, %v", named, err)
	}
	guessed, err := Read(labels, "images", []string{"a.png"}, Options{})
	if err != nil || guessed.Classes[0] != "Ô²ÅÌ" || len(guessed.Warnings) != 1 ||
		!containsAll(guessed.Warnings[0], "classes.txt", "line 1", "--encoding") {
		t.Fatalf("got %+v, %v", guessed, err)
	}
}

func TestOneStrayByteIsNeverSilent(t *testing.T) {
	root := folderOf(t, map[string]string{
		"class.csv": "image,x,y,class\nsame.jpg,1,1,café\nsame.jpg,1,1,\x96",
		"name.csv":  "image,x,y,class\na/é.jpg,1,1,cat\nsame.jpg,1,1,\x96",
	})
	s, err := Read(filepath.Join(root, "class.csv"), "images", testImages, Options{})
	if err != nil || len(s.Warnings) != 1 || !containsAll(s.Warnings[0], "class.csv", "line 3", "--encoding") {
		t.Errorf("got %+v, %v", s, err)
	}
	_, err = Read(filepath.Join(root, "name.csv"), "images", testImages, Options{Reading: Reading{Strict: true}})
	if err == nil || !containsAll(err.Error(), "not among the images", "line 3", "--encoding") {
		t.Errorf("a garbled name gave %v", err)
	}
	_, err = Read(filepath.Join(root, "class.csv"), "images", testImages, Options{Encoding: "utf-8"})
	if err == nil || !containsAll(err.Error(), "class.csv", "line 3 is not valid utf-8") {
		t.Errorf("a named encoding gave %v", err)
	}
}

func TestWarningsAreFew(t *testing.T) {
	files, images := map[string]string{}, []string{}
	for i := range 30 {
		files[fmt.Sprint(i, ".txt")] = "# caf\xe9"
		images = append(images, fmt.Sprint(i, ".jpg"))
	}
	s, err := Read(folderOf(t, files), "images", images, Options{})
	if err != nil || len(s.Warnings) != 6 || !strings.HasPrefix(s.Warnings[5], "25 more files") {
		t.Errorf("got %q, %v", s.Warnings, err)
	}
}
