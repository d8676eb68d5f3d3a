package server

import (
	"time"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/plan"
)

// The limits that no flag changes. docs/http-api.md states them.
const (
	maxConnections = 256
	maxHeaderBytes = 16 << 10
	headerTimeout  = 10 * time.Second
	stopTimeout    = 10 * time.Second

	maxJSONBytes     = 256 << 10
	maxPrompts       = 1024
	maxPointsPerSide = 128

	// A request with up to clickPrompts is a click, unless its masks take more than clickMaskBytes.
	clickPrompts    = 8
	clickMaskBytes  = 2 << 20
	searchMaskBytes = 32 << 20
	// Each device runs one search, and spareSearches more may be sending their masks.
	spareSearches = 1
)

// Limits are those that the user may change. Each must be positive.
type Limits struct {
	// Queue is how many uploads may be in progress, and also how many searches. Twice as many may ask for masks.
	Queue int
	// CacheBytes bounds the embeddings that stay ready.
	CacheBytes int64
	// MaxFileBytes and MaxPixels bound an uploaded image.
	MaxFileBytes, MaxPixels int64
	// ClientTimeout is how long a client has to send a request, and again to read the reply.
	ClientTimeout time.Duration
}

// DefaultLimits returns limits that suit a cap on memory, which is 0 if there is none.
func DefaultLimits(maxMemory int64) Limits {
	l := Limits{Queue: 8, CacheBytes: 128 << 20, MaxFileBytes: 32 << 20, MaxPixels: 50_000_000, ClientTimeout: time.Minute}
	if maxMemory > 0 {
		l.CacheBytes = min(l.CacheBytes, maxMemory/16)
		l.MaxFileBytes = min(l.MaxFileBytes, maxMemory/64)
		l.MaxPixels = min(l.MaxPixels, maxMemory/64)
	}
	return l
}

// fileRoom returns the memory of all the files that are being uploaded or await decoding.
func (l Limits) fileRoom() int64 { return 2 * l.MaxFileBytes }

// Budget adds all that a server holds to a model's options, so that the plan counts it.
func (l Limits) Budget(options sambatch.Options) sambatch.Options {
	const (
		bytesPerPixel   = 5
		connectionBytes = 64 << 10
		// Parsed, the densest JSON takes this many times its text.
		parsedBytes = 16 * maxJSONBytes
		// Fewer prompts at once would leave a GPU idle.
		givenPrompts = 16
	)
	options.DiscardEmbeddings, options.TileSize, options.TileOverlap = false, 0, 0
	options.ImageBytes = max(options.ImageBytes, bytesPerPixel*l.MaxPixels+l.MaxFileBytes)
	options.OtherBytes += l.CacheBytes + l.fileRoom() + maxConnections*connectionBytes
	options.OtherBytes += int64(2*l.Queue)*(parsedBytes+clickMaskBytes) + spareSearches*searchMaskBytes
	plan.Expect(&options, plan.Workload{
		Clicks: maxPointsPerSide * maxPointsPerSide, Given: givenPrompts, MaskBytes: searchMaskBytes, Requests: 3 * l.Queue,
	})
	return options
}
