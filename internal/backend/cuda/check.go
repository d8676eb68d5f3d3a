package cuda

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sambatch/sambatch/internal/backend/backendtest"
	"github.com/sambatch/sambatch/internal/graph"
	"github.com/sambatch/sambatch/kernels"
)

// borrowed lets one case after another use a backend, whose kernels stay loaded.
type borrowed struct{ *Backend }

func (b borrowed) Close() error { return b.release() }

// Check runs a case with our own kernels, and again with cuBLASLt if that can take part. It comes before Reserve.
func (b *Backend) Check(ctx context.Context, c backendtest.Case) error {
	usual := b.library
	defer func() { b.library = usual }()
	b.library = nil
	if err := c.Check(ctx, borrowed{b}, b.precision); err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	var g graph.Graph
	c.Define(g.Root())
	g.Narrow(b.precision, g.Outputs...)
	if usual == nil || !slices.ContainsFunc(g.Body, func(op graph.Op) bool {
		linear, ok := op.(*graph.Linear)
		return ok && suitsLibrary(linear, 0)
	}) {
		return nil
	}
	b.library = &library{Lt: usual.Lt, handle: usual.handle, favoured: true}
	if err := c.Check(ctx, borrowed{b}, b.precision); err != nil {
		return withoutLibraryHint(fmt.Errorf("%s, through cuBLASLt: %w", c.Name, err))
	}
	return nil
}

// SelfCheck runs every kernel, and cuBLASLt, on small cases against the CPU. A pass is remembered for
// this kind of GPU, driver, library, precision and build of the kernels.
func (b *Backend) SelfCheck(ctx context.Context) error {
	if _, err := os.Stat(b.stampPath()); err == nil {
		return nil
	}
	for _, c := range backendtest.Cases() {
		if !c.Essential {
			continue
		}
		if err := b.Check(ctx, c); err != nil {
			return fmt.Errorf("%s failed its self-check in %v, so its results cannot be trusted (%w); see `sambatch doctor`", b.Name, b.precision, err)
		}
	}
	b.RememberPass()
	return nil
}

// RememberPass spares this kind of GPU the self-check. Without a place to write, the check merely runs each time.
func (b *Backend) RememberPass() {
	if stamp := b.stampPath(); stamp != "" && os.MkdirAll(filepath.Dir(stamp), 0o777) == nil {
		_ = os.WriteFile(stamp, nil, 0o666)
	}
}

func (b *Backend) stampPath() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	release, _ := os.ReadFile("/proc/driver/nvidia/version") // finer than DriverVersion, where it exists
	key := fmt.Sprintln(b.Name, b.Capability, b.DriverVersion, string(release), b.Library(), b.precision, kernels.Hash())
	return filepath.Join(cache, "sambatch", "checked", fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}
