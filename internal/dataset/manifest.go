package dataset

// FormatVersion numbers the layout of the output folder.
const FormatVersion = 1

// Manifest is run.json: what the results depend on. Batch size and threads are not among those things.
type Manifest struct {
	FormatVersion int           `json:"format_version"`
	Model         ManifestModel `json:"model"`
	Precision     string        `json:"precision"`
	Attention     string        `json:"attention"`
	// At most one of these is set, and neither for a run that makes no masks.
	Automatic *ManifestAutomatic `json:"automatic,omitempty"`
	Prompts   *ManifestPrompts   `json:"prompts,omitempty"`
}

// ManifestModel identifies the weights.
type ManifestModel struct {
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
	InputSize    int    `json:"input_size"`
	Fingerprint  string `json:"fingerprint"`
}

// ManifestAutomatic is sambatch.AutoOptions under the names of Meta's arguments.
type ManifestAutomatic struct {
	PointsPerSide        int     `json:"points_per_side"`
	PredIoUThresh        float64 `json:"pred_iou_thresh"`
	StabilityScoreThresh float64 `json:"stability_score_thresh"`
	StabilityScoreOffset float64 `json:"stability_score_offset"`
	BoxNMSThresh         float64 `json:"box_nms_thresh"`
}

// ManifestPrompts identifies a prompt file.
type ManifestPrompts struct {
	SHA256    string `json:"sha256"`
	Multimask bool   `json:"multimask"`
}

// WriteManifest stores m under the current format version.
func (f Folder) WriteManifest(m Manifest) error {
	m.FormatVersion = FormatVersion
	return f.writeJSON("run.json", m, "  ")
}
