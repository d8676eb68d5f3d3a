package folder

import (
	"context"
	"errors"

	"github.com/sambatch/sambatch/internal/output"
)

// Corrections is what a run last saw of an image's corrections. It is zero if there were none.
type Corrections struct {
	// Saved is a digest of which they are, and Effect of all that decides what they do to the masks.
	Saved  string `json:"saved,omitempty"`
	Effect string `json:"effect,omitempty"`
	// Applied and SetAside count them, and Unreadable the other files among them.
	Applied    int `json:"applied,omitempty"`
	SetAside   int `json:"set_aside,omitempty"`
	Unreadable int `json:"unreadable,omitempty"`
}

// HasModelMasks reports whether the mask file has the model's masks for the image and its prompts as they are now,
// whatever corrections it was written with.
func (r *Record) HasModelMasks() bool {
	result := r.Results[output.Masks.Name]
	if result == nil || result.Of == "" || result.Trouble != "" || result.Before != nil {
		return false
	}
	recipe := r.uncorrectedRecipe(output.Masks)
	return result.Of == recipe || result.Uncorrected == recipe
}

// HasEditedMasks reports whether the outputs follow a mask file that was edited by hand, and so no later correction.
func (r *Record) HasEditedMasks() bool {
	return r.Results[output.Masks.Name].isEdited() && r.Has(output.Masks)
}

// WroteMasks reports whether these are the bytes that a run wrote. Format version 1 cannot tell, and is trusted.
func (r *Record) WroteMasks(data []byte) bool {
	stamp := r.Results[output.Masks.Name].stamp(0)
	return stamp == nil || stamp.Digest == "" || stamp.Digest == Digest(data)
}

// markCorrected comes before the first corrected file. Earlier releases refuse the folder from then on, since they
// would put the model's masks back without a word.
func (f *Folder) markCorrected() error {
	f.markedCorrected.Do(func() {
		if f.markError = f.beginSetup(context.Background()); f.markError != nil {
			return
		}
		stored, err := f.ReadManifest() // another shard may have changed it
		if err == nil && stored.FormatVersion < CorrectedVersion {
			stored.FormatVersion = CorrectedVersion
			err = f.writeManifest(stored)
		}
		f.markError = errors.Join(err, f.endSetup())
	})
	return f.markError
}
