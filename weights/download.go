package weights

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"
)

// maxFruitlessTries counts connections in a row that get no further than earlier ones.
const maxFruitlessTries = 4

// download continues the partial file that any Hugging Face client left, and renames it once its hash is right.
func (h *hub) download(ctx context.Context, file remoteFile, path string) error {
	partial, err := os.OpenFile(path+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	intact, err := h.complete(ctx, file, partial)
	if err = errors.Join(err, partial.Close()); err != nil {
		return fmt.Errorf("downloading %s: %w; the same command resumes it", file.name, err)
	}
	if !intact {
		mismatch := fmt.Errorf("the downloaded %s does not have the hash that %s announced, and was discarded; run the command again", file.name, h.endpoint)
		return errors.Join(mismatch, os.Remove(partial.Name()))
	}
	return os.Rename(partial.Name(), path)
}

func (h *hub) complete(ctx context.Context, file remoteFile, partial *os.File) (intact bool, err error) {
	have, err := partial.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	for furthest, fruitless := have, 0; have < file.size; {
		if have, err = h.receive(ctx, file, partial, have); err == nil {
			break
		}
		if fruitless++; have > furthest {
			furthest, fruitless = have, 0
		}
		if onDisk := new(fs.PathError); errors.As(err, &onDisk) || fruitless == maxFruitlessTries {
			return false, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(retryPause << fruitless):
		}
	}
	if err := partial.Sync(); err != nil {
		return false, err
	}
	return hashMatches(file, io.NewSectionReader(partial, 0, max(have, file.size)))
}

// receive appends what one connection delivers, and returns how much of the file there now is.
func (h *hub) receive(ctx context.Context, file remoteFile, partial *os.File, have int64) (int64, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the connection stalled")) })
	defer watchdog.Stop()

	response, err := h.request(ctx, http.MethodGet, file.url, have)
	if err != nil {
		return have, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusOK:
		have = 0 // the server ignores ranges
	case response.StatusCode != http.StatusPartialContent || !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", have)):
		return have, fmt.Errorf("the server answered %s", response.Status)
	}
	buffer := make([]byte, 256<<10)
	for have < file.size {
		h.progress(have, file.size)
		count, readErr := response.Body.Read(buffer[:min(int64(len(buffer)), file.size-have)])
		watchdog.Reset(stallTimeout)
		if _, err := partial.WriteAt(buffer[:count], have); err != nil {
			return have, err
		}
		if have += int64(count); readErr != nil && have < file.size {
			return have, readErr
		}
	}
	h.progress(have, file.size)
	return have, nil
}

func hashMatches(file remoteFile, content io.Reader) (bool, error) {
	hash := sha256.New()
	if len(file.hash) == 2*sha1.Size {
		hash = sha1.New()
		content = io.MultiReader(strings.NewReader(fmt.Sprintf("blob %d\x00", file.size)), content)
	}
	_, err := io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)) == file.hash, err
}
