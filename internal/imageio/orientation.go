package imageio

import (
	"bytes"
	"encoding/binary"
)

const exifPrefix = "Exif\x00\x00"

// orientation returns a file's EXIF orientation, or 0. Damaged metadata counts as none, as in viewers.
func orientation(data []byte, format string) int {
	switch format {
	case "jpeg":
		data = jpegExif(data)
	case "png":
		data = pngExif(data)
	case "webp":
		data = webpExif(data)
	}
	return tiffOrientation(bytes.TrimPrefix(data, []byte(exifPrefix)))
}

// section returns the given part of data, or nil if it is not all there.
func section(data []byte, start, length int64) []byte {
	if start < 0 || length < 0 || start+length > int64(len(data)) {
		return nil
	}
	return data[start : start+length]
}

func skip(data []byte, count int64) []byte { return data[min(count, int64(len(data))):] }

// jpegExif looks past other APP1 segments, such as XMP.
func jpegExif(data []byte) []byte {
	const app1, startOfScan = 0xe1, 0xda
	for data = skip(data, 2); len(data) >= 4 && data[0] == 0xff && data[1] != startOfScan; {
		if data[1] == 0xff {
			data = data[1:]
			continue
		}
		length := int64(binary.BigEndian.Uint16(data[2:]))
		if body := section(data, 4, length-2); data[1] == app1 && bytes.HasPrefix(body, []byte(exifPrefix)) {
			return body
		}
		data = skip(data, 2+length)
	}
	return nil
}

func pngExif(data []byte) []byte {
	for data = skip(data, 8); len(data) >= 8; {
		length := int64(binary.BigEndian.Uint32(data))
		if string(data[4:8]) == "eXIf" {
			return section(data, 8, length)
		}
		data = skip(data, 12+length)
	}
	return nil
}

func webpExif(data []byte) []byte {
	for data = skip(data, 12); len(data) >= 8; {
		length := int64(binary.LittleEndian.Uint32(data[4:]))
		if string(data[:4]) == "EXIF" {
			return section(data, 8, length)
		}
		data = skip(data, 8+length+length%2)
	}
	return nil
}

func tiffOrientation(data []byte) int {
	const orientationTag, longType, entryBytes = 0x0112, 4, 12
	var order binary.ByteOrder
	switch string(section(data, 0, 4)) {
	case "II*\x00":
		order = binary.LittleEndian
	case "MM\x00*":
		order = binary.BigEndian
	}
	if order == nil || len(data) < 8 {
		return 0
	}
	directory := skip(data, int64(order.Uint32(data[4:])))
	if len(directory) < 2 {
		return 0
	}
	for i := range int64(order.Uint16(directory)) {
		entry := section(directory, 2+i*entryBytes, entryBytes)
		if entry == nil || order.Uint16(entry) != orientationTag {
			continue
		}
		if order.Uint16(entry[2:]) == longType {
			return int(order.Uint32(entry[8:]))
		}
		return int(order.Uint16(entry[8:]))
	}
	return 0
}
