package plan

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sambatch/sambatch/internal/errkind"
)

const (
	// DefaultImageBytes is enough for a JPEG of 4 megapixels.
	DefaultImageBytes = 16 << 20
	// CodeBytes is the part of the process that Go's collector does not count: the program and its libraries.
	CodeBytes = 24 << 20
	// slackBytes covers the runtime, the writers, and garbage between collections.
	slackBytes = 12 << 20
	// MostBytes bounds a request's ImageBytes and OtherBytes, so that no sum in a plan overflows.
	MostBytes      = 1 << 44
	leastMaskBytes = 4 << 20
	// One thread prepares an image in about the time that this much of the encoder's work takes on one.
	prepareFLOPs = 5e10
)

// Host is the pipeline's share of main memory.
type Host struct {
	// Workers is the number of images that are loaded, and also that are preprocessed, at once.
	Workers int
	// InFlight is the most images that are anywhere in the pipeline.
	InFlight int
	// DecodeBytes bounds the images that are at full size together, and ItemBytes is one image after the encoder.
	DecodeBytes, ItemBytes int64
	// MaskBytes bounds the full-size masks that await suppression.
	MaskBytes int64
	HostBytes int64
}

// planHost gives a device of its own every thread that main memory has room for, since the loader is then the limit.
// Otherwise the loader shares the cores with the encoder, and needs only enough of them to keep up.
func (p *Plan) planHost() {
	p.Workers = p.Threads
	if !p.OwnMemory() {
		keepUp := int(float64(p.Threads) * prepareFLOPs / float64(p.EncoderFLOPs()))
		p.Workers = max(1, min(p.Threads, keepUp))
	}
	p.countHost()
	for p.Workers > 1 && !p.hostFits() {
		p.Workers /= 2
		p.countHost()
	}
}

func (p *Plan) hostFits() bool {
	if free := p.Request.traits.HostFreeBytes; p.OwnMemory() {
		return free == 0 || p.HostBytes <= free
	}
	return p.deviceFits()
}

func (p *Plan) countHost() {
	r, sizes := p.Request, p.Model.Sizes()
	image, devices := cmp.Or(r.ImageBytes, DefaultImageBytes), 1+r.OtherDevices
	p.InFlight = p.Batch + p.Workers + 1
	if p.OwnMemory() {
		p.InFlight = devices*(p.Lanes+2)*p.Batch + 2*p.Workers
	}
	p.DecodeBytes = int64(p.Workers) * image
	if p.Serves() {
		p.InFlight += r.Workload.Requests
		p.DecodeBytes = max(image, int64(p.Workers)*DefaultImageBytes) // few images are near a server's limit
	}
	p.ItemBytes = sizes.PictureBytes + max(sizes.FloatBytes, sizes.EmbeddingBytes())
	encoding := int64(devices*p.Lanes*p.Batch) * sizes.FloatBytes // those pictures have both for a moment
	p.MaskBytes = max(leastMaskBytes, image/8)
	var writing int64
	if r.Workload != nil {
		p.MaskBytes = max(p.MaskBytes, r.Workload.MaskBytes)
		writing = int64(p.Writers()) * r.Workload.WriterBytes
	}
	logits := int64(2*p.Threads+p.Teams()-1) * int64(4*sizes.MaskSide()*sizes.MaskSide())
	// Masks are held twice: those that await suppression, and those on their way out.
	live := p.DecodeBytes + int64(p.InFlight)*p.ItemBytes + encoding + int64(devices)*(2*p.MaskBytes+logits)
	live += r.OtherBytes + writing + p.cropBytes() + p.tileBytes() + p.originalBytes()
	if p.OwnMemory() {
		live *= 2 // at hundreds of images a second, the collector needs room to keep up
	}
	p.HostBytes = CodeBytes + slackBytes + live
}

func (p *Plan) writersDecode() bool { return p.Request.Workload != nil && p.Request.Workload.Originals }

// originalBytes returns the memory of the images that writers decode again, and of the strips that they cut from them.
func (p *Plan) originalBytes() int64 {
	if !p.writersDecode() {
		return 0
	}
	return p.DecodeBytes + p.DecodeBytes/2
}

// cropBytes returns the memory of the crops' pictures that wait in the pipeline.
func (p *Plan) cropBytes() (bytes int64) {
	const imagesWithCrops = 3
	sizes, batch := p.Model.Sizes(), min(p.Request.Batch, p.Batch)
	if !p.OwnMemory() {
		batch = max(batch, p.Batch-1) // a chosen batch brings further images too
	}
	for layer := 1; layer <= p.Request.CropLayers; layer++ {
		bytes += int64(imagesWithCrops+batch) * (sizes.PictureBytes + sizes.FloatBytes) << (2 * layer)
	}
	return bytes
}

// WindowSide is the most pixels along a side that are read for a tile. Twice the model's input leaves the last halving
// to the model's own filter.
func (p *Plan) WindowSide() int { return 2 * p.Model.Sizes().Input }

// tileBytes returns the memory of the tiles in flight, and of the windows that are being read for them.
func (p *Plan) tileBytes() int64 {
	if !p.Request.Tiled {
		return 0
	}
	side := int64(p.WindowSide())
	return int64(p.InFlight)*p.ItemBytes + int64(p.Workers)*3*side*side
}

// spareBytes returns the main memory that the process may take beyond the plan. Without a cap, that is what was free.
func (p *Plan) spareBytes() (spare int64, limited bool) {
	if free := p.Request.traits.HostFreeBytes; p.OwnMemory() {
		return max(free-p.HostBytes, 0), free > 0
	}
	room := p.Request.room()
	return max(room-p.DeviceBytes(), 0), room > 0
}

// Capped reports whether the caller has set a cap on main memory. A device with its own takes the cap for that.
func (p *Plan) Capped() bool { return p.Request.MaxBytes > 0 && !p.OwnMemory() }

// Admit refuses an image that needs more than was planned for, if that would also break the limit.
func (p *Plan) Admit(imageBytes int64) error {
	spare, limited := p.spareBytes()
	if p.writersDecode() {
		spare /= 3 // a writer may hold one as large, and its strips
	}
	if limited && imageBytes > p.DecodeBytes+spare {
		return fmt.Errorf("%w: decoding it takes %d MiB, and there is room for %d; allow more memory, or shrink it",
			errkind.ErrNoRoom, imageBytes>>20, (p.DecodeBytes+spare)>>20)
	}
	return nil
}

// MaskLimit returns the most memory that one image's masks may take: their share of the plan, and of what is spare.
func (p *Plan) MaskLimit() int64 {
	spare, limited := p.spareBytes()
	if !limited {
		return math.MaxInt64
	}
	shares := 2 // the image being segmented, and the collector's garbage
	if p.Capped() {
		shares += p.Writers() // each may still hold an earlier image's masks
	}
	return p.MaskBytes + spare/int64(shares)
}
