package reviewpage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/review"
)

// This file reads the folder's input images. A request names an image of the journal, and never a path.

// escapeName returns the form in which the page holds an image's name. JSON would change bytes that are not UTF-8.
func escapeName(name string) string {
	if !utf8.ValidString(name) {
		return url.PathEscape(name)
	}
	return strings.ReplaceAll(name, "%", "%25")
}

// unescapeName gives no image's name for text that escapeName cannot have returned.
func unescapeName(escaped string) string {
	name, _ := url.PathUnescape(escaped)
	return name
}

// sourceOf refuses an image that has changed, and a folder that a run has since filled in another way.
func (p *Page) sourceOf(escapedName string) (review.Source, error) {
	if now, err := settingsOf(p.folder.Manifest()); err != nil || now != p.settings {
		err := errors.New("a run has changed the folder's model or settings; start sambatch serve again")
		return review.Source{}, errkind.Mark(err, review.ErrConflict)
	}
	return p.folder.Source(unescapeName(escapedName))
}

// keyOf tells one picture from any other, and from the same image before a change.
func keyOf(source review.Source) string { return source.Name + "\x00" + source.Pixels }

func changed(source review.Source) error {
	err := fmt.Errorf("%s has changed since its masks were made; run the folder's command again", source.Name)
	return errkind.Mark(err, review.ErrConflict)
}

func unreadable(source review.Source, cause error) error {
	if errors.Is(cause, review.ErrConflict) {
		return cause
	}
	return refuse("%s cannot be read: %w", source.Name, cause)
}

func (p *Page) readerFor(source review.Source) imageio.Reader {
	return imageio.Reader{
		MaxPixels: anySize, MaxFileBytes: anySize, IgnoreOrientation: source.ExifIgnored, Colours: p.settings.Colours,
		Page: source.Page, ByWindow: p.isTiled(), TileSize: p.settings.Tiles.Size,
	}
}

// reserve returns an image's file once the plan has room to decode it.
func (p *Page) reserve(ctx context.Context, source review.Source) (input sambatch.Input, release func(), err error) {
	reader := p.readerFor(source)
	if input, err = source.Input(reader); err != nil {
		return input, nil, unreadable(source, err)
	}
	var needBytes int64
	if input.Data == nil {
		_, needBytes = reader.Measure(input.Path)
	} else if file, err := reader.Inspect(input.Data); err == nil {
		needBytes = file.NeedBytes
	}
	if err := p.plan().Admit(needBytes); err != nil {
		return input, nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	release, err = p.server.ReservePixels(ctx, needBytes)
	return input, release, err
}

func (p *Page) load(ctx context.Context, source review.Source, reader imageio.Reader) (file *imageio.File, release func(), err error) {
	input, release, err := p.reserve(ctx, source)
	if err != nil {
		return nil, nil, err
	}
	if input.Data != nil {
		file, err = reader.Inspect(input.Data)
	} else {
		file, err = reader.Load(input.Path)
	}
	if err != nil {
		release()
		return nil, nil, unreadable(source, err)
	}
	return file, release, nil
}

// encodeWhole takes an image through the stages of a run, and refuses it if the pixels are not those that the run saw.
func (p *Page) encodeWhole(ctx context.Context, source review.Source) (*sambatch.Embedding, error) {
	input, release, err := p.reserve(ctx, source)
	if err != nil {
		return nil, err
	}
	defer release()
	input.Prepare = func(_ *sambatch.Input, decoded sambatch.Decoded) error {
		release() // the full-size image is about to be freed, and encoding takes far longer
		if source.Pixels != "" && decoded.Digest != source.Pixels {
			return changed(source)
		}
		return nil
	}
	var only sambatch.Result
	for result, err := range p.server.Model().Run(ctx, slices.Values([]sambatch.Input{input})) {
		if err != nil {
			return nil, err
		}
		only = result
	}
	return only.Embedding, only.Err
}
