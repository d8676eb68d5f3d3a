package weights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// These are variables so that tests need not wait.
var (
	stallTimeout = 5 * time.Minute
	retryPause   = time.Second
)

const maxRedirects = 10

type hub struct {
	endpoint, token string
	progress        func(done, total int64)
}

// remoteFile is a checkpoint at a fixed commit. Its hash is SHA-256, or Git's for a file too small for LFS.
type remoteFile struct {
	url, name, commit, hash string
	size                    int64
}

func newHub(progress func(done, total int64)) *hub {
	h := &hub{
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		token:    os.Getenv("HF_TOKEN"),
		progress: progress,
	}
	if home, err := hubHome(); err == nil && h.token == "" {
		// The file is there only after `hf auth login`.
		saved, _ := os.ReadFile(filepath.Join(home, "token"))
		h.token = string(saved)
	}
	h.token = strings.TrimSpace(h.token)
	if progress == nil {
		h.progress = func(int64, int64) {}
	}
	return h
}

// request sends the token to the endpoint alone, and never on to the servers that hold the files.
func (h *hub) request(ctx context.Context, method, url string, from int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "sambatch")
	request.Header.Set("Accept-Encoding", "identity")
	if h.token != "" {
		request.Header.Set("Authorization", "Bearer "+h.token)
	}
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		if next.URL.Host != request.URL.Host || next.URL.Scheme != request.URL.Scheme {
			next.Header.Del("Authorization")
		}
		if method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "" {
			return http.ErrUseLastResponse // only this answer has the file's own hash
		}
		return nil
	}}
	return client.Do(request)
}

// describe asks which checkpoint the repository's main branch has.
func (h *hub) describe(ctx context.Context, repo string) (remoteFile, error) {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	url := func(revision, name string) string {
		return h.endpoint + "/" + repo + "/resolve/" + revision + "/" + name
	}
	for _, name := range checkpointFiles {
		response, err := h.request(ctx, http.MethodHead, url("main", name), 0)
		if err != nil {
			return remoteFile{}, fmt.Errorf("%w; check the network and HF_ENDPOINT, or name a checkpoint file", err)
		}
		_ = response.Body.Close() // a HEAD response has none
		if response.StatusCode == http.StatusNotFound {
			continue
		}
		if response.StatusCode >= http.StatusBadRequest {
			return remoteFile{}, h.refusal(response)
		}
		header := response.Header
		file := remoteFile{
			name: name, commit: header.Get("X-Repo-Commit"),
			hash: strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`),
		}
		file.size, err = strconv.ParseInt(cmp.Or(header.Get("X-Linked-Size"), header.Get("Content-Length")), 10, 64)
		if err != nil || file.size < 0 || !hexID.MatchString(file.commit) || !hexID.MatchString(file.hash) {
			return file, fmt.Errorf("%s gave no commit, hash and size for %s, so a download could not be verified; check HF_ENDPOINT and any proxy", h.endpoint, name)
		}
		file.url = url(file.commit, name)
		return file, nil
	}
	return remoteFile{}, fmt.Errorf("it is no local file, and %s has no such repository with %s; check the name",
		h.endpoint, strings.Join(checkpointFiles, " or "))
}

func (h *hub) refusal(response *http.Response) error {
	remedy := "try again later"
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		remedy = "check the name, and set HF_TOKEN to a token with access if the model is private or gated"
	}
	return fmt.Errorf("%s answered %s; %s", h.endpoint, response.Status, remedy)
}
