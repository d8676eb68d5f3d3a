package dataset

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/mask"
	"github.com/sambatch/sambatch/internal/prompts"
)

// WriteYOLO stores one polygon a line. An empty mask gets none, since ultralytics would misread a box among polygons.
func (f Folder) WriteYOLO(name string, masks []sambatch.Mask, objects []prompts.Object) error {
	return f.Write(name, func(w io.Writer) error {
		for _, m := range masks {
			outline, class := mask.Join(rleOf(m).Polygons()), 0
			if m.Point == nil {
				class = objects[m.Prompt].Class
			}
			line := strconv.AppendInt(nil, int64(class), 10)
			for _, corner := range outline {
				line = fmt.Appendf(line, " %.6f %.6f", float64(corner.X)/float64(m.Width), float64(corner.Y)/float64(m.Height))
			}
			if outline == nil {
				continue
			}
			if _, err := w.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		return nil
	})
}

// WriteYOLOIndex stores the file that ultralytics opens. JSON is valid YAML.
func (f Folder) WriteYOLOIndex(name string, classes []string) error {
	return f.Write(name, func(w io.Writer) error {
		names, err := json.Marshal(classes)
		if err == nil {
			_, err = fmt.Fprintf(w, "train: images\nval: images\nnames: %s\n", names)
		}
		return err
	})
}
