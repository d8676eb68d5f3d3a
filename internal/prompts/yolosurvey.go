package prompts

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sambatch/sambatch/internal/textfile"
)

// surveyedLines is how many lines, and files, show what a folder holds.
const surveyedLines = 2000

// yoloSurvey counts the lines that have more than a box, by what they could be.
type yoloSurvey struct {
	lines, longLines int
	// first is the place of the first long line.
	first string
	// lengths counts the lines with more than a box and a confidence by their numbers, without any id.
	lengths map[int]int

	// These count the lines whose last number could be a tracker's id.
	endWhole, endAboveOne, mayEndInFirstID int
	// These count the lines with a keypoint's visibility in every third place, and those where one of them is 2.
	withVisibilities, withVisible int
	// These count the lines that make a box around keypoints, and those of them that make no likely polygon.
	fitPose, fitPoseOnly int
}

func newYOLOSurvey() *yoloSurvey { return &yoloSurvey{lengths: map[int]int{}} }

func countIf(counter *int, condition bool) {
	if condition {
		*counter++
	}
}

func (s *yoloSurvey) add(numbers []float64) {
	s.longLines++
	last := numbers[len(numbers)-1]
	all, anyVisible := hasVisibilities(numbers)
	countIf(&s.withVisibilities, all)
	countIf(&s.withVisible, anyVisible)
	countIf(&s.endWhole, isWhole(last))
	countIf(&s.mayEndInFirstID, mayEndInFirstID(numbers))
	if isWhole(last) && last > 1 {
		s.endAboveOne++
		numbers = numbers[:len(numbers)-1]
	}
	if len(numbers) < 6 || len(numbers) == 6 && last == 1 {
		return
	}
	s.lengths[len(numbers)]++
	if fitsPose(numbers) {
		s.fitPose++
		countIf(&s.fitPoseOnly, !isOutline(numbers))
	}
}

// mayBePose holds if the lines have one length, or two where some keep an id of 1, and make better poses than polygons.
func (s *yoloSurvey) mayBePose() bool {
	lines := 0
	for _, count := range s.lengths {
		lines += count
	}
	if lines == 0 || len(s.lengths) > 1+min(s.endAboveOne, 1) || s.fitPose*2 < lines {
		return false
	}
	// A box with one keypoint makes a fair triangle, but nobody outlines every object with three corners.
	const several = 5
	areTriangles := s.lengths[6]+s.lengths[7] == lines && lines >= several
	return areTriangles || s.fitPoseOnly*4 >= lines
}

var errSurveyed = errors.New("enough lines were seen")

// survey passes over whatever it cannot read, which the reading itself then reports.
func (y *yoloReader) survey(files []string) *yoloSurvey {
	s := newYOLOSurvey()
	opened := 0
	for _, name := range files {
		if s.lines >= surveyedLines || opened >= surveyedLines && s.lines > 0 {
			break
		}
		if !yoloFormat.hasExtension(name) {
			continue
		}
		file, err := textfile.Open(filepath.Join(y.path, name), y.encoding)
		if err != nil {
			continue
		}
		opened++
		y.surveyFile(s, name, file)
		_ = file.Close()
	}
	return s
}

func (y *yoloReader) surveyFile(s *yoloSurvey, name string, source text) {
	_ = y.eachLine(source, func(content string, line int) error { return y.surveyLine(s, name, content, line) })
}

func (y *yoloReader) surveyLine(s *yoloSurvey, name, content string, line int) error {
	if err := y.readValues(content); err != nil || len(y.values) < 5 {
		return err
	}
	if s.lines++; s.lines > surveyedLines {
		return errSurveyed
	}
	if len(y.values) > 5 {
		if s.first == "" {
			s.first = fmt.Sprintf("%s: line %d", name, line)
		}
		s.add(y.values[1:])
	}
	return nil
}

// layoutOf goes by --yolo-lines, then by the data set's kpt_shape, and then by the numbers.
func (y *yoloReader) layoutOf(s *yoloSurvey) (yoloLayout, error) {
	endInIDs := s.endAboveOne > 0 && s.endWhole*2 > s.longLines
	layout := yoloLayout{kind: y.YOLOLines, tracked: y.YOLOLines == "track" || endInIDs}
	keypoints := y.source.Keypoints[0] * y.source.Keypoints[1]
	switch {
	case layout.kind == "pose", layout.kind == "" && keypoints > 0:
		layout.kind, layout.keypoints = "pose", keypoints
	case layout.kind != "":
	case s.withVisible > 0 && s.withVisibilities*2 > s.longLines:
		layout.kind = "pose"
	case s.mayBePose():
		return layout, fmt.Errorf("%s: this could be a box with keypoints, or a polygon; "+
			"say which with --yolo-lines pose or --yolo-lines polygon", s.first)
	case !layout.tracked && s.mayEndInFirstID*2 > s.longLines:
		return layout, fmt.Errorf("%s: the last two numbers could be a confidence and a tracker's id, or a polygon's corner; "+
			"say which with --yolo-lines track or --yolo-lines polygon", s.first)
	}
	return layout, nil
}
