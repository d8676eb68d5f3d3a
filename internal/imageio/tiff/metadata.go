package tiff

// Orientation reads a TIFF file or an EXIF block. Only 1 to 8 have a meaning. A block that is cut short still counts.
func Orientation(data []byte) (orientation int, given bool) {
	d, _ := firstDirectory(Bytes(data))
	if d == nil {
		return 0, false
	}
	return d.number(tagOrientation, 0), d.has(tagOrientation)
}

// XMP returns a file's XMP packet, or nil.
func XMP(data []byte) []byte {
	d, _ := firstDirectory(Bytes(data))
	if d == nil {
		return nil
	}
	return d.raw(tagXMP)
}

// MPOEntry is an entry in the index of a multi-picture JPEG. Its offset counts from the start of the index.
type MPOEntry struct {
	Type   uint32
	Offset int64
}

// FurtherPictures lists all but the first picture of such an index.
func FurtherPictures(index []byte) (pictures []MPOEntry) {
	const tagEntries, entryBytes, typeBits = 0xb002, 16, 0xffffff
	d, _ := firstDirectory(Bytes(index))
	if d == nil {
		return nil
	}
	entries := d.raw(tagEntries)
	for at := entryBytes; at+entryBytes <= len(entries); at += entryBytes {
		attributes, offset := d.order.Uint32(entries[at:]), d.order.Uint32(entries[at+8:])
		pictures = append(pictures, MPOEntry{Type: attributes & typeBits, Offset: int64(offset)})
	}
	return pictures
}
