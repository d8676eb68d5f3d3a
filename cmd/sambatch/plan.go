package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/backend/cpu"
	"github.com/sambatch/sambatch/internal/backend/devices"
	"github.com/sambatch/sambatch/internal/folder"
	"github.com/sambatch/sambatch/internal/job"
	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/price"
	"github.com/sambatch/sambatch/internal/shard"
	"github.com/sambatch/sambatch/internal/snapshot"
)

// planFlags has all of run's, so that a run's command line works as it is.
type planFlags struct {
	runFlags
	// aboutDataset is printed once, however many GPUs are planned for.
	aboutDataset string
	gpu          string
	count        int64
}

func planCommand() *cobra.Command {
	var f planFlags
	command := &cobra.Command{
		Use:   "plan",
		Short: "Say what a run would cost, with no GPU, weights or network",
		Long: `Say what a run would cost, with no GPU, weights or network.

It takes every flag of run, and writes nothing but --memory-snapshot.
With --images or --count, it adds the whole job's disk, FLOPs, loader cores
and hours.`,
		Example: `  sambatch plan
  sambatch plan --model vit_h --gpu t4
  sambatch plan --count 1000000 --save masks --gpu all
  sambatch plan --images train/ --prompts boxes.json --save coco,yolo
  sambatch plan --gpu h100 --attention unfused --memory-snapshot unfused.html`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.openDataset(command.Flags()); err != nil {
				return err
			}
			if err := f.settleAllButImages(command.Flags()); err != nil {
				return err
			}
			if command.Flags().Changed("count") && f.count < 1 {
				return usageError("--count: use a whole number from 1")
			}
			f.Stdin = command.InOrStdin()
			err := f.plan(command.OutOrStdout())
			fmt.Fprint(command.ErrOrStderr(), f.aboutDataset)
			return err
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.gpu, "gpu", "", "plan for a GPU by `NAME`, and not for this machine: "+gpuNames())
	flags.Int64Var(&f.count, "count", 0, "price a job of `N` images; --images is then a sample of them")
	f.add(flags)
	flags.Lookup("images").Usage = "price the job in this `DIR`, archive or list, and allow for its images' sizes, not 4 megapixels"
	flags.Lookup("json").Usage = "print the plan as an object"
	for _, name := range []string{"overwrite", "prune", "trace"} {
		flags.Lookup(name).Hidden = true // they do nothing here
	}
	return command
}

func gpuNames() string { return strings.Join(devices.CatalogNames(), ", ") + ", or " + allGPUs }

// device returns a GPU from the catalogue, or without a name the first device that run would take.
func (f *planFlags) device(name string) (sambatch.Device, error) {
	if name == "" {
		choice, err := f.Devices()
		if err != nil {
			return sambatch.Device{}, err
		}
		device, err := choice.First()
		if err != nil {
			return sambatch.Device{}, err
		}
		return sambatch.Device(device.Info()), nil
	}
	gpu, known := devices.FromCatalog(name)
	if !known || f.Options.Device == cpu.ID {
		return sambatch.Device{}, usageError("--gpu %q: use one of %s, and no --device", f.gpu, gpuNames())
	}
	return sambatch.Device(gpu.Info()), nil
}

// tally counts a job's work, or returns nil if the flags name no job.
type tally func(*plan.Plan) *price.Job

// budget returns the options that run would open the model with, on the named GPU.
func (f *planFlags) budget(gpuName string) (sambatch.Options, tally, error) {
	if f.Images == "" {
		return f.BudgetWithoutImages(), f.tallyWithoutImages, f.checkWithoutImages()
	}
	config := f.Config
	config.Shard = shard.Shard{} // a shard would make the output folder
	if gpu, known := devices.FromCatalog(gpuName); known && config.Options.Device == devices.Auto {
		config.Options.Device = gpu.Info().ID // --max-memory is then the GPU's, whatever this machine has
	}
	work, err := job.New(config)
	if err == nil {
		err = work.CheckReport("memory-snapshot", f.snapshot)
	}
	if err != nil {
		return sambatch.Options{}, nil, err
	}
	if f.Dataset != nil {
		f.aboutDataset = aboutInputs(work)
	}
	work.Shard = f.Shard
	return work.Budget(liveBytes()), func(p *plan.Plan) *price.Job { return work.Tally(p, f.count) }, nil
}

func (f *planFlags) checkWithoutImages() error {
	switch {
	case f.IsPrompted() && f.count > 0:
		return usageError("--prompts: it needs --images, which may be a sample of the --count")
	case (f.IsPrompted() || f.ROI+f.Embeddings != "") && f.count == 0:
		return usageError("command: --prompts, --roi and --embeddings need --images")
	case folder.SameFile(f.snapshot, f.Model):
		return fmt.Errorf("--memory-snapshot: %s would overwrite --model; name another file", f.snapshot)
	}
	return nil
}

func (f *planFlags) tallyWithoutImages(p *plan.Plan) *price.Job {
	if f.count == 0 {
		return nil
	}
	return f.TallyWithoutImages(p, f.count)
}

func (f *planFlags) plan(stdout io.Writer) error {
	if strings.EqualFold(f.gpu, allGPUs) {
		return f.compareGPUs(stdout)
	}
	options, count, err := f.budget(f.gpu)
	if err != nil {
		return err
	}
	device, err := f.device(f.gpu)
	if err != nil {
		return err
	}
	planned, noRoom := sambatch.Estimate(f.Model, device, &options)
	if noRoom != nil && !errors.Is(noRoom, sambatch.ErrNoRoom) {
		return noRoom
	}
	if err := writeSnapshot(f.snapshot, f.Model, options, planned, 0); err != nil {
		return err
	}
	report := reportOf(planned, noRoom)
	if work := count(plan.Of(planned)); work != nil {
		report.Price = work.On(plan.Of(planned), f.Model)
	}
	if f.json {
		return json.NewEncoder(stdout).Encode(report)
	}
	return report.print(stdout)
}

// writeSnapshot does nothing without a path. It plans the other form of attention too, to set beside this one.
func writeSnapshot(path, model string, options sambatch.Options, plan sambatch.Plan, measured int64) error {
	if path == "" {
		return nil
	}
	options.Batch, options.PromptBatch, options.Precision = plan.Batch, plan.PromptBatch, plan.Precision
	options.Attention = map[string]string{"fused": "unfused", "unfused": "fused"}[plan.Attention]
	other, _ := sambatch.Estimate(model, plan.Device, &options) // it need not fit, and a hub model has no estimate
	plan.Batch = imagesAtOnce(plan)                             // the title gives the batch that is drawn
	return writeFile(path, func(w io.Writer) error { return snapshot.Write(w, plan, other, measured) })
}

type planReport struct {
	Architecture    string          `json:"architecture"`
	Device          string          `json:"device"`
	Precision       string          `json:"precision"`
	Attention       string          `json:"attention"`
	Batch           int             `json:"batch"`
	BatchLimit      string          `json:"batch_limit"`
	ImagesAtOnce    int             `json:"images_at_once"`
	PromptBatch     int             `json:"prompt_batch"`
	Teams           int             `json:"teams"`
	Fits            bool            `json:"fits"`
	WhyNot          string          `json:"why_not,omitempty"`
	PlannedBytes    int64           `json:"planned_bytes"`
	WeightBytes     int64           `json:"weight_bytes"`
	ActivationBytes int64           `json:"activation_bytes"`
	WorkspaceBytes  int64           `json:"workspace_bytes"`
	HostBytes       int64           `json:"host_bytes"`
	ReserveBytes    int64           `json:"reserve_bytes"`
	FLOPsPerImage   int64           `json:"flops_per_image"`
	Operations      []operationCost `json:"operations"`
	// Price is nil without --images or --count.
	*price.Price

	batch     string
	ownMemory bool
}

type operationCost struct {
	Stage       string `json:"stage"`
	Name        string `json:"name"`
	FLOPs       int64  `json:"flops"`
	WeightBytes int64  `json:"weight_bytes"`
	OutputBytes int64  `json:"output_bytes"`
}

func reportOf(p sambatch.Plan, noRoom error) planReport {
	r := planReport{
		Architecture: p.Architecture, Device: p.Device.Name, Precision: p.Precision, Attention: p.Attention,
		Batch: p.Batch, BatchLimit: p.BatchLimit, PromptBatch: p.PromptBatch, Fits: noRoom == nil,
		ImagesAtOnce: imagesAtOnce(p), Teams: plan.Of(p).Teams(), batch: batchOf(p),
		PlannedBytes: p.PlannedBytes, WeightBytes: p.WeightBytes, ActivationBytes: p.ActivationBytes, WorkspaceBytes: p.WorkspaceBytes,
		HostBytes: p.HostBytes, ReserveBytes: p.ReserveBytes, FLOPsPerImage: p.FLOPsPerImage, ownMemory: plan.Of(p).OwnMemory(),
	}
	if noRoom != nil {
		r.WhyNot = noRoom.Error()
	}
	for _, op := range plan.Of(p).Steps() {
		r.Operations = append(r.Operations, operationCost{op.Stage, op.Name, op.FLOPs, op.WeightBytes, op.Bytes})
	}
	return r
}

func imagesAtOnce(p sambatch.Plan) int { return plan.Of(p).Batch }

// batchOf gives the batch and what set it, and says so if the device encodes fewer images together.
func batchOf(p sambatch.Plan) string {
	text := fmt.Sprintf("batch %d (%s)", p.Batch, p.BatchLimit)
	if held := imagesAtOnce(p); held < p.Batch {
		text += fmt.Sprintf(", %s at a time", counted(held, "image"))
	}
	return text
}

var blockNumber = regexp.MustCompile(`blocks\.\d+`)

// byKind adds up the encoder's blocks, and the whole decoder. The output is the largest.
func byKind(operations []operationCost) (kinds []operationCost) {
	for _, op := range operations {
		name := blockNumber.ReplaceAllString(strings.TrimPrefix(op.Name, "image_encoder."), "blocks.*")
		if op.Stage == "decoder" {
			name = "the decoder, for a first click"
		}
		i := slices.IndexFunc(kinds, func(kind operationCost) bool { return kind.Name == name })
		if i < 0 {
			i, kinds = len(kinds), append(kinds, operationCost{Name: name})
		}
		kinds[i].FLOPs += op.FLOPs
		kinds[i].WeightBytes += op.WeightBytes
		kinds[i].OutputBytes = max(kinds[i].OutputBytes, op.OutputBytes)
	}
	return kinds
}

func (r planReport) print(stdout io.Writer) error {
	mib := func(bytes int64) float64 { return float64(bytes) / (1 << 20) }
	prompts := counted(r.PromptBatch, "prompt") + " at a time"
	if r.Teams > 1 {
		prompts += fmt.Sprintf(" in %d teams", r.Teams)
	}
	fmt.Fprintf(stdout, "%s on %s: %s, %s attention, %s, %s\n\n", r.Architecture, r.Device, r.Precision, r.Attention, r.batch, prompts)
	line := func(name string, bytes int64, note string) {
		fmt.Fprintf(stdout, "%-12s%8.0f MiB%s\n", name, mib(bytes), note)
	}
	line("weights", r.WeightBytes, "")
	line("activations", r.ActivationBytes, "")
	line("workspace", r.WorkspaceBytes, "")
	if !r.ownMemory {
		line("host", r.HostBytes, "  the program, its queues, and its images")
		line("peak", r.PlannedBytes, "  planned, for the whole process")
	} else {
		line("peak", r.PlannedBytes, "  planned, on the GPU")
		line("reserve", r.ReserveBytes, "  the driver's, estimated and counted apart")
		line("host", r.HostBytes, "  main memory")
	}
	fmt.Fprintf(stdout, "%-12s%8.1f GFLOP an image\n\n", "encoder", float64(r.FLOPsPerImage)/1e9)
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "operation\t   GFLOP\tweights MiB\toutput MiB")
	for _, kind := range byKind(r.Operations) {
		fmt.Fprintf(table, "%s\t%8.1f\t%11.1f\t%10.1f\n", kind.Name, float64(kind.FLOPs)/1e9, mib(kind.WeightBytes), mib(kind.OutputBytes))
	}
	fmt.Fprintf(table, "\n%s\n", cmp.Or(r.WhyNot, "It fits."))
	if r.Price != nil {
		fmt.Fprintf(table, "\n%s%s", describeJob(r.Price), describeHours(r.Price))
	}
	return table.Flush()
}
