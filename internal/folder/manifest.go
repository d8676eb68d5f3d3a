package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/wholefile"
)

// FormatVersion numbers the layout of the output folder. It becomes CorrectedVersion once results hold corrections.
const (
	FormatVersion    = 2
	CorrectedVersion = 3
)

// Manifest is what the results depend on. Batch size and threads are not among those things.
type Manifest struct {
	FormatVersion int           `json:"format_version"`
	Model         ManifestModel `json:"model"`
	// Pixels is how images reach the model, Arithmetic how it computes, and Masks what is asked of it, if anything is.
	Pixels     Settings `json:"pixels"`
	Arithmetic Settings `json:"arithmetic"`
	Masks      Settings `json:"masks,omitempty"`

	// ExifGiven says that the user chose --exif. A default counts only for the images that it turns.
	ExifGiven bool `json:"-"`
}

// EmbeddingPrecision is the setting for embeddings that came from a run in another precision.
const EmbeddingPrecision = "embeddings-precision"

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

// without returns a copy that lacks a flag.
func (s Settings) without(flag string) Settings {
	rest := maps.Clone(s)
	delete(rest, flag)
	return rest
}

// EmbeddingDifferences lists why m's embeddings would not serve another run.
func (m *Manifest) EmbeddingDifferences(now *Manifest) []string {
	differences := m.Pixels.without("exif").differences(now.Pixels.without("exif"))
	if now.ExifGiven {
		differences = m.Pixels.differences(now.Pixels)
	}
	if m.Model.Fingerprint != now.Model.Fingerprint {
		differences = append(differences, fmt.Sprintf("the weights were others (%s)", m.Model.Name))
	}
	return differences
}

// differences lists why another run's results cannot join m's. Only a run that saves such masks has "invert".
func (m *Manifest) differences(now *Manifest) []string {
	differences := append(m.EmbeddingDifferences(now), m.Arithmetic.differences(now.Arithmetic)...)
	switch {
	case m.Masks == nil || now.Masks == nil:
	case m.Masks["invert"] == nil || now.Masks["invert"] == nil:
		differences = append(differences, m.Masks.without("invert").differences(now.Masks.without("invert"))...)
	default:
		differences = append(differences, m.Masks.differences(now.Masks)...)
	}
	return differences
}

// joined returns the manifest of a folder that holds both m's results and a later run's.
func (m *Manifest) joined(now *Manifest) *Manifest {
	both := *now
	both.Pixels = maps.Clone(now.Pixels)
	if m != nil {
		both.FormatVersion = m.FormatVersion
	}
	if m != nil && m.Masks != nil {
		both.Masks = maps.Clone(m.Masks)
		maps.Copy(both.Masks, now.Masks)
	}
	return &both
}

// SeesFinerPixels reports whether masks depend on finer pixels than a record's digest covers, as with crops and tiles.
func (m *Manifest) SeesFinerPixels() bool {
	layers := m.Masks["crop-n-layers"]
	return layers != nil && fmt.Sprint(layers) != "0" || m.Pixels["tile"] != nil
}

// errNotOurs marks a manifest that cannot be read.
var errNotOurs = errors.New("is damaged, or another program's")

// ReadManifest refuses a folder from a later release.
func (f *Folder) ReadManifest() (*Manifest, error) {
	const mostBytes = 1 << 20
	path, m := f.Join(ManifestName), &Manifest{}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() && info.Size() < mostBytes {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(data, m) != nil {
			m.FormatVersion = 0
		}
	}
	if m.FormatVersion > CorrectedVersion {
		return nil, fmt.Errorf("%s has format version %d, and this release knows up to %d; update sambatch", path, m.FormatVersion, CorrectedVersion)
	}
	if m.FormatVersion < 1 || m.Pixels == nil || m.Arithmetic == nil {
		return nil, fmt.Errorf("%s %w", path, errNotOurs)
	}
	return m, nil
}

func (f *Folder) writeManifest(m *Manifest) error {
	m.FormatVersion = max(m.FormatVersion, FormatVersion)
	return f.write(ManifestName, wholefile.JSON(m, "  "))
}
