package inputs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAListIsSmallerThanItsNames(t *testing.T) {
	l, rng, nameBytes := newList(), rand.New(rand.NewPCG(1, 1)), 0
	var names []string
	for i := range 20_000 {
		names = append(names, fmt.Sprintf("%03d/%016x.jpg", i/1000, rng.Uint64()))
		nameBytes += len(names[i])
		l.add(Entry{Name: names[i], Path: "/data/sets/train/" + names[i]})
	}
	if l.seal(); !slices.Equal(slices.Collect(l.Names()), names) || l.packed.Len() > nameBytes {
		t.Errorf("%d names of %d bytes take %d", l.Len(), nameBytes, l.packed.Len())
	}
}

func TestANameIsListedOnceAndItsLastMemberCounts(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	archive, path := tar.NewWriter(packer), filepath.Join(t.TempDir(), "compressed.tar")
	var err error
	for _, name := range []string{"a.png", "b.png", "./a.png"} {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: name}))
	}
	if err := errors.Join(err, archive.Close(), packer.Close(), os.WriteFile(path, packed.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
	l, err := Find("-", strings.NewReader(path+"\n"+path))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, entry := range l.All() {
		got = append(got, fmt.Sprintf("%d %s %d", i, filepath.Base(entry.Name), entry.Member))
	}
	if !slices.Equal(got, []string{"0 b.png 2", "1 a.png 3"}) || l.Len() != 2 {
		t.Error(got)
	}
}

func FuzzStoredList(f *testing.F) {
	f.Add("a.jpg\x00\x00caf\xe9.jpg\x00/b\x00")
	f.Fuzz(func(t *testing.T, text string) {
		l, err := parseStored(bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			return
		}
		var stored bytes.Buffer
		storeErr := l.Store(&stored, false)
		again, err := Restore(&stored)
		if err != nil || storeErr != nil || 2*l.Len() != strings.Count(text, "\x00") || !slices.Equal(slices.Collect(again.Names()), slices.Collect(l.Names())) {
			t.Fatal(storeErr, err)
		}
	})
}
