package output

// binaryMask is one image of all masks together, white on black.
var binaryMask = &Kind{
	Name: "binary", Inverts: true,
	Files: func(image string) []string { return []string{binaryFile(image)} },
	Write: func(sink Sink, img *Image) error {
		return sink.File(binaryFile(img.Name), binaryPNG(img.Size, img.union()))
	},
}

func binaryFile(image string) string { return "binary/" + image + ".png" }
