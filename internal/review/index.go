package review

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"

	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/quality"
)

// The index spares reading the mask files again. It has a first line, each listed image as little-endian numbers and
// counted strings, and a checksum. Change the first line whenever the layout or the meaning of a row changes.
const indexStart = "sambatch review index 1\n"

func writeIndex(out *folder.Folder, images []*listed) error {
	return out.SaveReviewIndex(func(file io.Writer) error {
		checksum := crc32.NewIEEE()
		w := io.MultiWriter(file, checksum)
		if _, err := io.WriteString(w, indexStart); err != nil {
			return err
		}
		var e encoder
		for _, img := range images {
			e = e[:0]
			e.image(img)
			if _, err := w.Write(e); err != nil {
				return err
			}
		}
		_, err := file.Write(checksum.Sum(nil))
		return err
	})
}

type encoder []byte

func (e *encoder) numbers(values ...uint32) {
	for _, value := range values {
		*e = binary.LittleEndian.AppendUint32(*e, value)
	}
}

func (e *encoder) texts(texts ...string) {
	for _, text := range texts {
		e.numbers(uint32(len(text)))
		*e = append(*e, text...)
	}
}

func oneIf(condition bool) uint32 {
	if condition {
		return 1
	}
	return 0
}

func (e *encoder) image(img *listed) {
	e.texts(img.Name)
	e.numbers(uint32(img.Stamp>>32), uint32(img.Stamp), oneIf(img.HasMasks), oneIf(img.IsPending), uint32(len(img.Classes)))
	e.texts(img.Classes...)
	e.numbers(uint32(len(img.Rows)))
	for _, r := range img.Rows {
		e.numbers(math.Float32bits(r.PredictedIoU), math.Float32bits(r.Stability), math.Float32bits(r.BoxIoU))
		e.numbers(uint32(r.Parts), uint32(r.ID), uint32(r.Class), uint32(r.State))
	}
	e.numbers(uint32(len(img.Problems)))
	for _, p := range img.Problems {
		e.texts(string(p.Kind), p.Reason)
	}
}

// readIndex returns nil for an index that is missing, damaged or of another release.
func readIndex(out *folder.Folder) []*listed {
	data, _ := out.Read(folder.ReviewIndexName)
	end := len(data) - crc32.Size
	if end < len(indexStart) || !bytes.HasPrefix(data, []byte(indexStart)) {
		return nil
	}
	if crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil
	}
	return decodeImages(data[len(indexStart):end])
}

func decodeImages(data []byte) (images []*listed) {
	d := &decoder{rest: data}
	for len(d.rest) > 0 {
		images = append(images, d.image())
		if d.failed {
			return nil
		}
	}
	return images
}

// decoder gives zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() uint32 {
	if d.failed || len(d.rest) < 4 {
		d.failed = true
		return 0
	}
	value := binary.LittleEndian.Uint32(d.rest)
	d.rest = d.rest[4:]
	return value
}

// below reads a number that must be less than a limit.
func (d *decoder) below(limit int) int {
	value := d.number()
	if int64(value) >= int64(limit) {
		d.failed = true
		return 0
	}
	return int(value)
}

// count reads how many things of at least a given size follow.
func (d *decoder) count(bytesEach int) int { return d.below((len(d.rest)-4)/bytesEach + 1) }

func (d *decoder) text() string {
	length := d.count(1)
	text := string(d.rest[:length])
	d.rest = d.rest[length:]
	return text
}

func (d *decoder) float() float32 { return math.Float32frombits(d.number()) }

func (d *decoder) image() *listed {
	const rowBytes = 28
	img := &listed{Name: d.text(), Stamp: uint64(d.number())<<32 | uint64(d.number())}
	img.HasMasks, img.IsPending = d.number() == 1, d.number() == 1
	img.Classes = make([]string, d.count(4))
	for i := range img.Classes {
		img.Classes[i] = d.text()
	}
	img.Rows = make([]row, d.count(rowBytes))
	for i := range img.Rows {
		signs := quality.Signs{PredictedIoU: d.float(), Stability: d.float(), BoxIoU: d.float(), Parts: int32(d.number())}
		img.Rows[i] = row{signs, int32(d.number()), int32(d.below(len(img.Classes))), uint8(d.below(len(States)))}
	}
	for range d.count(8) {
		img.Problems = append(img.Problems, Problem{Kind: ProblemKind(d.text()), Image: img.Name, Reason: d.text()})
	}
	return img
}
