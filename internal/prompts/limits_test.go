package prompts

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"unsafe"

	"github.com/sambatch/sambatch"
)

// repeated joins the format's text for each number up to count.
func repeated(count int, format, separator string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, separator)
}

func cocoOf(annotations string) string {
	return `{"annotations": [` + annotations + `], "images": [{"id": 1, "file_name": "same.jpg"}]}`
}

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestAnnotationsTakeLittleMoreThanTheirText(t *testing.T) {
	const count = 20_000
	for _, annotation := range []string{
		`{"id":%d,"image_id":1,"category_id":1,"bbox":[1,2,3,4],"area":12,"segmentation":[[1,2,4,2,4,6,1,6]]}`,
		`{"id":%d,"image_id":1,"category_id":1,"iscrowd":1,"segmentation":{"counts":[1,2,3],"size":[2,3]}}`,
	} {
		text := cocoOf(repeated(count, annotation, ",\n"))
		path := filepath.Join(folderOf(t, map[string]string{"f": text}), "f")
		taken := allocatedBy(func() {
			s, err := Read(path, "images", testImages, Options{})
			if err != nil || s.ByImage["same.jpg"].Objects[count-1].Line != count {
				t.Fatal("the last annotation is not on the last line", err)
			}
		})
		if beyondText := (taken - len(text)) / count; beyondText > 200 {
			t.Errorf("each takes %d bytes beyond its text, garbage included", beyondText)
		}
	}
}

// At these sizes, work that grows with the square of the input would take many minutes.
func TestNothingIsQuadratic(t *testing.T) {
	const many = 120_000
	wideHeader := "image,x,y," + repeated(many, "c%d", ",") + "\n"
	for name, text := range map[string]string{
		"a wide row":           wideHeader + "same.jpg,1,1" + strings.Repeat(",v", many),
		"short rows":           wideHeader + strings.Repeat("same.jpg,1,1\n", many),
		"classes and groups":   "image,x,y,class,prompt\n" + repeated(many, "same.jpg,1,1,c%[1]d,%[1]d", "\n"),
		"keys of a prompt":     `{"image": "same.jpg", "prompts": [{"box": [0, 0, 1, 1], ` + repeated(many, `"k%d": 1`, ",") + "}]}",
		"keys of a data set":   `{` + repeated(many, `"k%d": 1`, ",") + "," + cocoOf("")[1:],
		"categories":           `{"categories": [` + repeated(many, `{"id": %d}`, ",") + "]," + cocoOf("")[1:],
		"spaces":               cocoOf(strings.Repeat(" ", 100*many)),
		"folders in some name": `{"images": [{"id": 1, "file_name": "same.jpg"}, {"id": 2, "file_name": "` + strings.Repeat("a/", 30*many) + `"}]}`,
	} {
		if _, err := read(t, "f", text); err != nil {
			t.Errorf("%s: %.200v", name, err)
		}
	}
}

func TestWhatCannotFitIsRefusedBeforeItIsTaken(t *testing.T) {
	const many, room = 1_000_000, 16 << 20
	for name, text := range map[string]func() string{
		"a data set":     func() string { return cocoOf(repeated(many/5, `{"id":%d,"image_id":1,"iscrowd":1}`, ",")) },
		"a result list":  func() string { return "[" + repeated(many/2, `{"id":%d,"image_id":42,"bbox":[1,1,1,1]}`, ",") + "]" },
		"one long value": func() string { return `{"info": "` + strings.Repeat("x", 40*many) + `"}` },
		"points": func() string {
			return `{"image": "same.jpg", "prompts": [{"points": [` + strings.Repeat("[1,1],", many) + "[1,1]]}]}"
		},
		"rows":          func() string { return "image,x,y\n" + strings.Repeat("same.jpg,1,1\n", many) },
		"absent images": func() string { return "image,x,y\n" + strings.Repeat("gone.jpg,1,1\n", many) },
		"one long row":  func() string { return "image,x,y\nsame.jpg,1,1" + strings.Repeat(",", 4*many) },
		"a lost quote":  func() string { return "image,x,y\n\"" + strings.Repeat("same.jpg,1,1\n", 3*many) },
		"000042.xml": func() string {
			return "<annotation>" + strings.Repeat("<object><name>a</name></object>", many/2) + "</annotation>"
		},
		"000042.json": func() string {
			return `{"shapes": [` + repeated(many/3, `{"label": "a", "group_id": %d, "points": [[1, 1], [2, 2]]}`, ",") + "]}"
		},
		"segments": func() string {
			return cocoOf(`{"image_id": 1, "segments_info": [` + repeated(many/8, `{"id":%d,"bbox":[1,1,1,1]}`, ",") + "]}")
		},
		"000042.txt": func() string { return strings.Repeat("0 .5 .5 .1 .1\n", many) },
	} {
		path := folderOf(t, map[string]string{name: text()})
		if filepath.Ext(name) == "" {
			path = filepath.Join(path, name)
		}
		debug.FreeOSMemory()
		limit := heldBytes() + room
		_, err := Read(path, "images", testImages, Options{MaxMemory: limit})
		if held := heldBytes(); held > limit {
			t.Errorf("%s passed the limit by %d bytes", name, held-limit)
		}
		namedRoom := fmt.Sprint(limit>>20, " MiB")
		if !errors.Is(err, sambatch.ErrNoRoom) || !containsAll(err.Error(), "needs about", namedRoom, "--max-memory") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestPeakBytesCountsAListThatMoves(t *testing.T) {
	const count = 100_000
	text := "image,x,y\n" + strings.Repeat("same.jpg,1,1\n", count)
	debug.FreeOSMemory()
	s, err := read(t, "f", text)
	if err != nil {
		t.Fatal(err)
	}
	// At its last move, the list of objects exists twice.
	if least := int64(count * unsafe.Sizeof(Object{}) * 3 / 2); s.PeakBytes < least {
		t.Errorf("it is %d, and should be at least %d", s.PeakBytes, least)
	}
}

func TestALostQuoteDoesNotSwallowTheFile(t *testing.T) {
	line := `{"image": "same.jpg", "prompts": [{"box": [0, 0, 1, 1]}]}` + "\n"
	text := line + strings.Replace(line, `"box"`, `"box`, 1) + strings.Repeat(line, 200_000)
	path := filepath.Join(folderOf(t, map[string]string{"f": text}), "f")
	var err error
	taken := allocatedBy(func() { _, err = Read(path, "images", testImages, Options{}) })
	if err == nil || !containsAll(err.Error(), "line 2:", "not valid JSON") || taken > len(text)/10 {
		t.Errorf("got %v after taking %d bytes", err, taken)
	}
}
