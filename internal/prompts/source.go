package prompts

// Source is a prompt file or folder, and what its data set says of it.
type Source struct {
	Path string `json:"path"`
	// Folder is where among the run's images to look first for a name, such as "train/images".
	Folder string `json:"folder,omitempty"`
	// Classes names the numbers in YOLO lines, and orders the names in other formats.
	Classes []string `json:"classes,omitempty"`
	// Keypoints is ultralytics' kpt_shape: how many a pose line has, and how many numbers each takes.
	Keypoints [2]int `json:"keypoints,omitzero"`
}

// Reading holds the flags of the same names, which decide what a file means. Empty ones leave that to the file.
type Reading struct {
	Strict      bool   `json:"strict,omitempty"`
	Coordinates string `json:"coordinates,omitempty"`
	BoxFormat   string `json:"box_format,omitempty"`
	YOLOLines   string `json:"yolo_lines,omitempty"`
	Crowds      string `json:"crowds,omitempty"`
}
