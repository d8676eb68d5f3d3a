package review

import (
	"fmt"
	"image"

	"github.com/sambatch/sambatch/internal/corrections"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/output"
)

// maskFile is all that follows from a mask file alone. It never changes once it is made.
type maskFile struct {
	digest string
	size   image.Point

	objects    []output.Object
	identities corrections.Identities
	// described holds the objects as they are without any correction.
	described []Object
	// revision stays the same when a run writes corrections into the file.
	revision string
}

// parseMasks keeps the last file that it parsed. A person takes many steps on one image, and a tiled one's masks can
// take seconds to parse and measure.
func (f *Folder) parseMasks(data []byte, size image.Point) (*maskFile, error) {
	m := &maskFile{digest: folder.Digest(data), size: size}
	if last := f.lastParsed.Load(); last != nil && last.digest == m.digest && last.size == size {
		return last, nil
	}
	f.lastParsed.Store(nil) // so that two large ones are not held at once
	var err error
	if m.objects, err = output.ParseModelObjects(data, size); err != nil {
		return nil, err
	}
	m.identities = corrections.IdentitiesOf(m.objects)
	var content []byte
	for _, o := range corrections.Apply(corrections.Image{Objects: m.objects, Identities: m.identities}, nil).Objects {
		m.described = append(m.described, describeObject(o))
		content = fmt.Appendln(content, o.ID, o.Origin(), o.Mask.COCO())
	}
	m.revision = folder.Digest(content)
	f.lastParsed.Store(m)
	return m, nil
}

// describe takes the object at an index of a result, which has the model's objects first.
func (m *maskFile) describe(index int, o *corrections.Object) Object {
	if o.Model == nil || o.Change != nil {
		return describeObject(o)
	}
	object := m.described[index]
	object.State = stateOf(o)
	return object
}
