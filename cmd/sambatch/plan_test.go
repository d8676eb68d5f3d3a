package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlanAddsUp(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	snapshot := filepath.Join(t.TempDir(), "memory.html")
	o := sambatchWith(t, "plan", "--gpu", "T4", "--batch", "64", "--attention", "unfused", "--memory-snapshot", snapshot, "--json")
	var r planReport
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil {
		t.Fatal(o.stderr)
	}
	var flops int64
	for _, op := range r.Operations {
		if op.Stage == "encoder" {
			flops += op.FLOPs
		}
	}
	if flops != r.FLOPsPerImage || r.PlannedBytes != r.WeightBytes+r.ActivationBytes+r.WorkspaceBytes || r.Fits || !strings.Contains(r.WhyNot, "largest batch") {
		t.Errorf("%.600s", o.stdout)
	}
	page, _ := os.ReadFile(snapshot)
	for _, want := range []string{"<title>Memory: vit_b, batch 64, fp16, unfused attention", "blocks.2.attn.rel_pos_bias: 24576 MiB", ">fused, planned"} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the snapshot lacks %q", want)
		}
	}
	for says, args := range map[string][]string{"h100": {"--gpu", "h10"}, "no bf16": {"--gpu", "t4", "--precision", "bf16"}, "6GiB": {"--max-memory", "1,5GiB"}} {
		if o := sambatchWith(t, append([]string{"plan"}, args...)...); o.status == exitDone || !strings.Contains(o.stderr, says) {
			t.Errorf("%v: %+v", args, o)
		}
	}
}

func TestRunsSnapshotAndTrace(t *testing.T) {
	folder := t.TempDir()
	o := runTiny(t, scenes, automatic("1", "--memory-snapshot", filepath.Join(folder, "m.html"), "--trace", filepath.Join(folder, "t.json"))...)
	page, _ := os.ReadFile(filepath.Join(folder, "m.html"))
	text, _ := os.ReadFile(filepath.Join(folder, "t.json"))
	var trace struct{ TraceEvents []struct{ Name, Cat string } }
	if err := json.Unmarshal(text, &trace); err != nil || !strings.Contains(string(page), "fused, measured") {
		t.Fatal(err, o.stderr)
	}
	seen := map[string]int{}
	for _, event := range trace.TraceEvents {
		seen[event.Cat]++
		seen[event.Name]++
	}
	for _, want := range []string{"loader", "preprocess", "encoder", "decoder", "writer", "image_encoder.blocks.1.attn.fused"} {
		if seen[want] != 3 {
			t.Errorf("%s has %d spans", want, seen[want])
		}
	}
}

func TestABatchThatCannotFitIsRefusedBeforeAnyWork(t *testing.T) {
	if o := runTiny(t, scenes, "--batch", "5000", "--max-memory", "1GiB"); o.status != exitCouldNotRun || len(o.files) > 0 || !strings.Contains(o.stderr, "largest batch that fits") {
		t.Errorf("%+v", o)
	}
}
