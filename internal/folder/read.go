package folder

import (
	"path"
	"slices"
	"strings"

	"github.com/sambatch/sambatch/internal/output"
)

// ReadRecords returns all records of a folder that is only read. Those of format version 1 have no Results.
func (f *Folder) ReadRecords() (*Records, error) { return f.readJournals(f.allJournals()...) }

// HasMap reports whether the folder has that map of the embedding of the record's Pixels. It holds for any format version.
func (r *Record) HasMap(kind *output.Kind) bool {
	if r != nil && r.Results == nil {
		return r.IsDone() && slices.Contains(r.Saved, kind.Name)
	}
	return r != nil && r.Has(kind)
}

// ReadMap returns a map of an image's own embedding, unless the file is out of date or not as it was written.
func (f *Folder) ReadMap(record *Record, kind *output.Kind) (values []float32, ok bool) {
	if !record.Has(kind) {
		return nil, false
	}
	stamp := record.Results[kind.Name].stamp(0)
	if stamp == nil || stamp.Edited {
		return nil, false
	}
	data, err := f.Read(kind.Files(record.Image)[0])
	if err != nil || stamp.Digest != "" && Digest(data) != stamp.Digest {
		return nil, false
	}
	return output.ParseMap(data)
}

// AddFiles adds the names of a record's files. Of numbered ones it may add fewer than there are.
func (s *NameSet) AddFiles(record *Record) {
	kinds := output.Select(record.Saved) // all that format version 1 says
	for name := range record.Results {
		kinds = append(kinds, output.Named(name))
	}
	for _, kind := range output.Kinds {
		if slices.Contains(kinds, kind) {
			for _, name := range kind.FileNames(record.Image, 0) {
				s.Add(name)
			}
		}
	}
}

// HasFile reports whether AddFiles met the record that a file belongs to.
func (s *NameSet) HasFile(name string) bool {
	for _, kind := range output.Kinds {
		if kind.NumberOf == nil {
			continue
		}
		if first, _ := kind.NumberOf(name); first != "" && s.Count(first) > 0 {
			return true
		}
	}
	return s.Count(name) > 0
}

// IsReserved reports whether a name is, or lies in, a place where some run would write.
func IsReserved(name string) bool {
	top := func(name string) string { return strings.Split(name, "/")[0] }
	places := []string{ManifestName, JournalName, CorrectionsName, stateFolder}
	for _, kind := range output.Kinds {
		places = append(append(places, kind.Combined), kind.FileNames("any", 0)...)
		places = append(places, kind.CompanionPatterns...)
	}
	return slices.ContainsFunc(places, func(place string) bool { return strings.EqualFold(top(place), top(name)) })
}

// OwnFiles returns a test for the names of results, and of what lies behind the links among them. A record is stored
// before its files, so the test covers every file that was there before the call.
func (f *Folder) OwnFiles() (isOwn func(name string) bool, err error) {
	if _, err := f.ReadManifest(); err != nil {
		return func(string) bool { return false }, nil //nolint:nilerr // Open will say what is wrong with it
	}
	records, err := f.ReadRecords()
	if err != nil {
		return nil, err
	}
	var own NameSet
	for record := range records.Rest() {
		own.AddFiles(record)
	}
	own.Seal()
	if err := records.Close(); err != nil {
		return nil, err
	}
	l, _, err := f.readLedger()
	return func(name string) bool {
		for above := name; path.Dir(above) != above; above = path.Dir(above) {
			if l.Combined[above] != nil {
				return true
			}
		}
		return own.HasFile(name)
	}, err
}
