package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// Whoever starts or merges holds the setup lock meanwhile. After that, a whole run or a merge holds the folder's
// lock alone, while each shard shares it and holds one of its own. The system frees them if the process dies.
const (
	setupLock    = stateFolder + "lock-setup"
	folderLock   = stateFolder + "lock"
	shardLocks   = stateFolder + "locks/"
	draftsFolder = stateFolder + "drafts"
)

// claim is a process's hold on the output folder.
type claim struct {
	*Job
	setup, whole, own *flock.Flock
}

func (j *Job) newLock(name string) (*flock.Flock, error) {
	path := j.folder.Join(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, fmt.Errorf("%w; choose another folder with --out", err)
	}
	// NFS wants a file open for reading to share it, and for writing to hold it alone.
	return flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666)), nil
}

func (j *Job) explainLock(locked bool, err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case err != nil:
		return fmt.Errorf("%w; choose a folder with --out on a file system that has locks", err)
	case !locked:
		return fmt.Errorf("another run is writing to %s; wait for it, or choose another folder with --out", j.Out)
	}
	return nil
}

// beginSetup waits for any other process's setup. The claim needs release.
func (j *Job) beginSetup(ctx context.Context) (c *claim, err error) {
	c = &claim{Job: j}
	if c.setup, err = j.newLock(setupLock); err != nil {
		return nil, err
	}
	if c.whole, err = j.newLock(folderLock); err != nil {
		return nil, err
	}
	if err := j.explainLock(c.setup.TryLockContext(ctx, 50*time.Millisecond)); err != nil {
		return nil, err
	}
	return c, nil
}

// takeFolder keeps every other process out.
func (c *claim) takeFolder() error {
	if err := c.explainLock(c.whole.TryLock()); err != nil {
		return err
	}
	return c.useDrafts(draftsFolder)
}

// takeShard lets in other shards, and no one else.
func (c *claim) takeShard() (err error) {
	if c.own, err = c.newLock(fmt.Sprint(shardLocks, c.Shard.Index)); err != nil {
		return err
	}
	if err := c.whole.Unlock(); err != nil {
		return err
	}
	c.folder.Drafts = "" // they are no longer all ours
	if err := c.explainLock(c.whole.TryRLock()); err != nil {
		return err
	}
	if err := c.explainLock(c.own.TryLock()); err != nil {
		return fmt.Errorf("shard %v: %w", c.Shard, err)
	}
	return c.useDrafts(fmt.Sprint(draftsFolder, "/", c.Shard.Index))
}

// useDrafts clears away any that are there, which are those of a run that was killed.
func (c *claim) useDrafts(name string) error {
	c.folder.Drafts = c.folder.Join(name)
	return errors.Join(os.RemoveAll(c.folder.Drafts), os.MkdirAll(c.folder.Drafts, 0o777))
}

func (c *claim) endSetup() error { return c.setup.Unlock() }

func (c *claim) release() error {
	err := os.RemoveAll(c.folder.Drafts)
	for _, lock := range slices.DeleteFunc([]*flock.Flock{c.own, c.whole, c.setup}, func(lock *flock.Flock) bool { return lock == nil }) {
		err = errors.Join(err, lock.Close())
	}
	return err
}
