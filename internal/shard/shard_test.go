package shard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func environment(text string) func(string) string {
	return func(name string) string {
		for pair := range strings.FieldsSeq(text) {
			if key, value, _ := strings.Cut(pair, "="); key == name || "SLURM_ARRAY_TASK_"+key == name {
				return value
			}
		}
		return ""
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ text, variables, want string }{
		{"0/1", "", "0/1"},
		{"3/4", "ID=1 MIN=0 MAX=1 COUNT=2", "3/4"},
		{"4/4", "", "0 to N-1"},
		{"-1/4", "", "0 to N-1"},
		{"2", "", "I/N"},
		{"0/99999", "", "4096"},
		{"auto", "", "neither"},
		{"auto", "ID=2 MIN=0 MAX=3 COUNT=4", "2/4"},
		{"auto", "ID=8 MIN=1 MAX=8 COUNT=8", "7/8"},
		{"auto", "ID=3 MIN=1 MAX=3 COUNT=2", "gaps"},
		{"auto", "ID=3", "SLURM_ARRAY_TASK_MIN"},
		{"auto", "JOB_COMPLETION_INDEX=5 JOB_COMPLETIONS=6", "5/6"},
		{"auto", "JOB_COMPLETION_INDEX=5", "set JOB_COMPLETIONS"},
		{"auto", "JOB_COMPLETION_INDEX=6 JOB_COMPLETIONS=6", "below"},
	} {
		if s, err := Parse(c.text, environment(c.variables)); !strings.Contains(fmt.Sprint(s, err), c.want) {
			t.Errorf("%+v: got %v, %v", c, s, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1/4", "")
	f.Add("auto", "ID=8 MIN=1 MAX=8 COUNT=8")
	f.Fuzz(func(t *testing.T, text, variables string) {
		if s, err := Parse(text, environment(variables)); err == nil && (s.Index < 0 || s.Index >= s.Count || s.Count > MaxCount) {
			t.Fatal(s)
		}
	})
}

func TestTheSplitIsFixedAndEven(t *testing.T) {
	// SHA-256 of "abc" starts with ba7816bf8f01cfea.
	if got := Of("abc", 4096); got != 0xfea {
		t.Errorf("got %#x", got)
	}
	counts := make([]int, 7)
	for i := range 7000 {
		counts[Of(fmt.Sprintf("train/%08d.jpg", i), 7)]++
	}
	if slices.Min(counts) < 900 || slices.Max(counts) > 1100 {
		t.Error(counts)
	}
}
