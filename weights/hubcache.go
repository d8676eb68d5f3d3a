package weights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// hexID matches commits and hashes. They come from a server and become file names, so nothing else passes.
var hexID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// hubCache is one repository's folder in the cache that all Hugging Face clients share:
// blobs/HASH holds a file, snapshots/COMMIT/NAME links to it, and refs/main names the commit.
type hubCache struct{ root, name string }

func hubHome() (string, error) {
	if home := os.Getenv("HF_HOME"); home != "" {
		return expandHome(home), nil
	}
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "huggingface"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder for downloads (%w); set HF_HOME", err)
	}
	return filepath.Join(home, ".cache", "huggingface"), nil
}

// expandHome reads a leading ~ as the Python client does, since container settings pass through no shell.
func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	return path
}

func cacheFor(repo string) (hubCache, error) {
	c := hubCache{
		root: expandHome(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"))),
		name: "models--" + strings.ReplaceAll(repo, "/", "--"),
	}
	if c.root != "" {
		return c, nil
	}
	home, err := hubHome()
	c.root = filepath.Join(home, "hub")
	return c, err
}

func (c hubCache) path(parts ...string) string {
	return filepath.Join(append([]string{c.root, c.name}, parts...)...)
}

func (c hubCache) find() (path string, found bool) {
	ref, err := os.ReadFile(c.path("refs", "main"))
	commit := strings.TrimSpace(string(ref))
	if err != nil || !hexID.MatchString(commit) {
		return "", false
	}
	path, err = checkpointIn(c.path("snapshots", commit))
	return path, err == nil
}

// fetch does not ask the hub about a cached model, so that a run starts at once and keeps its weights.
func fetch(ctx context.Context, repo string, progress func(done, total int64)) (string, error) {
	cache, err := cacheFor(repo)
	if err != nil {
		return "", err
	}
	if path, found := cache.find(); found {
		return path, nil
	}
	if slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv("HF_HUB_OFFLINE"))) {
		return "", fmt.Errorf("it is not in %s, and HF_HUB_OFFLINE forbids downloading it; unset that, or name a checkpoint file", cache.root)
	}
	hub := newHub(progress)
	file, err := hub.describe(ctx, repo)
	if err != nil {
		return "", err
	}
	return cache.store(ctx, hub, file)
}

func (c hubCache) store(ctx context.Context, hub *hub, file remoteFile) (string, error) {
	blob, snapshot := c.path("blobs", file.hash), c.path("snapshots", file.commit, file.name)
	ref, lockPath := c.path("refs", "main"), filepath.Join(c.root, ".locks", c.name, file.hash+".lock")
	for _, path := range []string{blob, snapshot, ref, lockPath} {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return "", fmt.Errorf("%w; set HF_HOME to a folder that you can write to", err)
		}
	}
	lock := flock.New(lockPath, flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("locking %s: %w", lockPath, err)
	}
	defer lock.Close()

	if !exists(snapshot) {
		if !exists(blob) {
			if err := hub.download(ctx, file, blob); err != nil {
				return "", err
			}
		}
		if err := link(blob, snapshot); err != nil {
			return "", err
		}
	}
	return snapshot, os.WriteFile(ref, []byte(file.commit), 0o666)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// link moves the blob where there are no symbolic links, as the Python client does.
func link(blob, snapshot string) error {
	if err := os.Remove(snapshot); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if os.Symlink(filepath.Join("..", "..", "blobs", filepath.Base(blob)), snapshot) == nil {
		return nil
	}
	return os.Rename(blob, snapshot)
}
