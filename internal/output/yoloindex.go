package output

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	yoloIndex = "yolo/data.yaml"
	// The index starts in one of these ways, without splits and with them.
	yoloIndexStart  = "train: images\nval: images\nnames: ["
	yoloSplitsStart = "# Each list names the images of one split.\n"
	// YOLOListStart begins each line of a split's list. ultralytics takes such a path from the list's own folder.
	YOLOListStart = "./images/"
)

func yoloList(split string) string { return "yolo/" + split + ".txt" }

// yoloLists stand for the splits in place of folders, which would also hold the links of images that have since
// failed, gone or moved to another split.
func yoloLists(run *Run) (lists []Link) {
	for _, split := range run.Splits {
		lists = append(lists, Link{Name: yoloList(split)})
	}
	return lists
}

// notYAML matches what JSON may hold as it is, and YAML only when escaped. Otherwise JSON is valid YAML.
var notYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

func writeYOLOIndex(sink Sink, run *Run) error {
	for _, split := range run.Splits {
		if err := sink.File(yoloList(split), func(w io.Writer) error { return writeYOLOList(w, run, split) }); err != nil {
			return err
		}
	}
	list, err := json.Marshal(run.Prompts.ClassNames())
	if err != nil {
		return err
	}
	names := notYAML.ReplaceAllStringFunc(string(list), func(character string) string {
		return fmt.Sprintf(`\u%04x`, []rune(character)[0])
	})
	return sink.File(yoloIndex, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%snames: %s\n", yoloSplitKeys(run.Splits), names)
		return err
	})
}

// yoloSplitKeys always has train and val, as ultralytics demands. Training images may stand in for val, but never
// the other way round.
func yoloSplitKeys(splits []string) string {
	if len(splits) == 0 {
		return "train: images\nval: images\n"
	}
	train, val, test := "null", "null", ""
	if slices.Contains(splits, "train") {
		train, val = "train.txt", "train.txt"
	}
	if slices.Contains(splits, "val") {
		val = "val.txt"
	}
	if slices.Contains(splits, "test") {
		test = "test: test.txt\n"
	}
	return fmt.Sprintf("%strain: %s\nval: %s\n%s", yoloSplitsStart, train, val, test)
}

// lineEnds are those of Python's str.splitlines.
const lineEnds = "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029"

func writeYOLOList(w io.Writer, run *Run, split string) error {
	for img := range run.ImagesIn(split) {
		switch {
		case !img.Has("yolo"):
		case !utf8.ValidString(img.Name) || strings.ContainsAny(img.Name, lineEnds):
			run.Notice(fmt.Sprintf("%q is left out of %s, since its name is not one line of UTF-8; rename it", img.Name, yoloList(split)))
		default:
			if _, err := fmt.Fprintln(w, YOLOListStart+yoloName(img.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}
