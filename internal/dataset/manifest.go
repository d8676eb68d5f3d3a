package dataset

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// FormatVersion numbers the layout of the output folder.
const FormatVersion = 1

// ManifestName is the manifest's file.
const ManifestName = "run.json"

// Manifest is what the results depend on. Batch size and threads are not among those things.
type Manifest struct {
	FormatVersion int           `json:"format_version"`
	Model         ManifestModel `json:"model"`
	// Pixels is how images reach the model, Arithmetic how it computes, and Masks what is asked of it, if anything is.
	Pixels     Settings `json:"pixels"`
	Arithmetic Settings `json:"arithmetic"`
	Masks      Settings `json:"masks,omitempty"`
}

// ManifestModel identifies the weights. Only the fingerprint is compared.
type ManifestModel struct {
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
	InputSize    int    `json:"input_size"`
	Fingerprint  string `json:"fingerprint"`
}

// Settings holds flags by name. A flag that a later release adds must be left out while it has its default.
type Settings map[string]any

func (s Settings) differences(now Settings) (differences []string) {
	// Through JSON, a stored number and a new one look alike.
	show := func(value any) string {
		text, _ := json.Marshal(value)
		return strings.ReplaceAll(strings.Trim(string(text), `"`), "null", "unset")
	}
	all := Settings{}
	maps.Copy(all, s)
	maps.Copy(all, now)
	for _, flag := range slices.Sorted(maps.Keys(all)) {
		if show(s[flag]) != show(now[flag]) {
			differences = append(differences, fmt.Sprintf("--%s was %s and is %s", flag, show(s[flag]), show(now[flag])))
		}
	}
	return differences
}

// EmbeddingDifferences lists why m's embeddings would not serve another run.
func (m *Manifest) EmbeddingDifferences(now *Manifest) []string {
	differences := m.Pixels.differences(now.Pixels)
	if m.Model.Fingerprint != now.Model.Fingerprint {
		differences = append(differences, fmt.Sprintf("the weights were others (%s)", m.Model.Name))
	}
	return differences
}

// Differences lists why another run's results cannot join m's.
func (m *Manifest) Differences(now *Manifest) []string {
	differences := append(m.EmbeddingDifferences(now), m.Arithmetic.differences(now.Arithmetic)...)
	if m.Masks != nil && now.Masks != nil {
		differences = append(differences, m.Masks.differences(now.Masks)...)
	}
	return differences
}

// ReadManifest refuses a folder from a later release.
func (f Folder) ReadManifest() (*Manifest, error) {
	data, err := os.ReadFile(f.Join(ManifestName))
	if err != nil {
		return nil, err
	}
	m := &Manifest{}
	if err := json.Unmarshal(data, m); err != nil || m.FormatVersion < 1 {
		return nil, fmt.Errorf("%s is damaged, or another program's; move it away, or use another folder", f.Join(ManifestName))
	}
	if m.FormatVersion > FormatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this release knows up to %d; update sambatch", f.Join(ManifestName), m.FormatVersion, FormatVersion)
	}
	return m, nil
}

// WriteManifest stores m under the current format version.
func (f Folder) WriteManifest(m *Manifest) error {
	m.FormatVersion = FormatVersion
	return f.WriteJSON(ManifestName, m, "  ")
}
