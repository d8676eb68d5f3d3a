package imageio

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestResizeGivesPillowsBytes(t *testing.T) {
	var cases []struct {
		Size   [2]int
		SHA256 string
	}
	if err := json.Unmarshal(must(os.ReadFile("../../testdata/resized.json")), &cases); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	img := must(must(Load("../../testdata/landscape.png")).Decode())
	for _, c := range cases {
		if got := fmt.Sprintf("%x", sha256.Sum256(Resize(img, image.Pt(c.Size[0], c.Size[1])).Pix)); got != c.SHA256 {
			t.Errorf("%v differs", c.Size)
		}
	}
}

func TestFit(t *testing.T) {
	for size, want := range map[image.Point]image.Point{{1800, 1200}: {1024, 683}, {3, 2048}: {2, 1024}, {9000, 1}: {1024, 1}} {
		if got := Fit(size, 1024); got != want {
			t.Errorf("%v became %v", size, got)
		}
	}
}

func exif(orientation byte) []byte {
	return []byte{'M', 'M', 0, '*', 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0, 0, 0, 0, 0}
}

// turnedPNG is three pixels wide and two high, with the levels 1 to 6.
func turnedPNG(orientation byte) []byte {
	var file bytes.Buffer
	must(0, png.Encode(&file, &image.Gray{Pix: []byte{1, 2, 3, 4, 5, 6}, Stride: 3, Rect: image.Rect(0, 0, 3, 2)}))
	body := append([]byte("eXIf"), exif(orientation)...)
	chunk := binary.BigEndian.AppendUint32(append([]byte{0, 0, 0, byte(len(body) - 4)}, body...), crc32.ChecksumIEEE(body))
	return slices.Insert(file.Bytes(), 33, chunk...)
}

func turnedJPEG(orientation byte) []byte {
	var file bytes.Buffer
	must(0, jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 3, 2)), nil))
	body := append([]byte(exifPrefix), exif(orientation)...)
	return slices.Insert(file.Bytes(), 2, append([]byte{0xff, 0xe1, 0, 5, 'x', 'm', 'p', 0xff, 0xe1, 0, byte(len(body) + 2)}, body...)...)
}

func TestImagesComeUpright(t *testing.T) {
	for orientation, want := range []string{"123456", "123456", "321654", "654321", "456123", "142536", "415263", "635241", "362514", "123456"} {
		img := must(must(Inspect(turnedPNG(byte(orientation)))).Decode())
		got := ""
		for pixel := range slices.Chunk(Resize(img, img.Bounds().Size()).Pix, 3) {
			got += fmt.Sprint(pixel[0])
		}
		if got != want {
			t.Errorf("orientation %d gives %s", orientation, got)
		}
	}
	if size := must(must(Inspect(turnedJPEG(6))).Decode()).Bounds().Size(); size != image.Pt(2, 3) {
		t.Errorf("the JPEG is %v", size)
	}
}

func TestBadFilesSayWhy(t *testing.T) {
	huge := turnedPNG(1)
	copy(huge[16:], []byte{0, 1, 0, 0, 0, 1, 0, 0})
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	for cause, data := range map[string][]byte{"empty": nil, "not JPEG": []byte("<html>"), "ends early": turnedPNG(1)[:20], "over the limit": huge} {
		if _, err := Inspect(data); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func TestFindSkipsLitterLoopsAndTheOutput(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"b.JPG", "a/c.png", "a/notes.txt", "._b.JPG", "out/masks.png", "__MACOSX/d.jpg"} {
		path := filepath.Join(root, name)
		must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, nil, 0o666)))
	}
	must(0, os.Symlink(root, filepath.Join(root, "a", "loop")))
	var names []string
	for _, entry := range must(Find(root, filepath.Join(root, "out"))) {
		names = append(names, entry.Name)
	}
	if !slices.Equal(names, []string{"a/c.png", "b.JPG"}) {
		t.Fatal(names)
	}
}

func FuzzOrientation(f *testing.F) {
	f.Add(turnedPNG(6))
	f.Add(turnedJPEG(8))
	f.Add(append([]byte("RIFF\x00\x00\x00\x00WEBPEXIF\x1a\x00\x00\x00"), exif(3)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, format := range []string{"jpeg", "png", "webp", "tiff"} {
			if orientation(data, format) != 0 && !bytes.Contains(data, []byte("MM\x00*")) && !bytes.Contains(data, []byte("II*\x00")) {
				t.Fatal("an orientation came from no EXIF block")
			}
		}
	})
}
