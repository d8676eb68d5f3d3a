// Package shard says which of a run's images are one process's, and reads that from a cluster's scheduler.
package shard

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MaxCount keeps a merge, which opens every shard's journal, within a process's usual limit on files.
const MaxCount = 4096

// Shard is part Index, from 0, of Count. The zero value is a whole run.
type Shard struct{ Index, Count int }

// Of returns the shard that a name belongs to. Stored folders depend on it, so it must never change.
func Of(name string, count int) int {
	digest := sha256.Sum256([]byte(name))
	return int(binary.BigEndian.Uint64(digest[:]) % uint64(count))
}

// IsPart is false for a whole run.
func (s Shard) IsPart() bool { return s.Count > 0 }

// Has reports whether a name is this shard's.
func (s Shard) Has(name string) bool { return !s.IsPart() || Of(name, s.Count) == s.Index }

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Parse reads I/N, or for "auto" the scheduler's variables.
func Parse(text string, getenv func(string) string) (Shard, error) {
	if text == "auto" {
		return fromScheduler(getenv)
	}
	index, count, _ := strings.Cut(text, "/")
	return fromNumbers(index, count)
}

func fromNumbers(index, count string) (Shard, error) {
	i, indexErr := strconv.Atoi(index)
	n, countErr := strconv.Atoi(count)
	if indexErr != nil || countErr != nil || i < 0 || i >= n || n > MaxCount {
		return Shard{}, fmt.Errorf("use auto or I/N, with I from 0 to N-1 and N up to %d", MaxCount)
	}
	return Shard{i, n}, nil
}

func fromScheduler(getenv func(string) string) (Shard, error) {
	if getenv("SLURM_ARRAY_TASK_ID") != "" {
		return fromSlurm(getenv)
	}
	index, count := getenv("JOB_COMPLETION_INDEX"), getenv("JOB_COMPLETIONS")
	switch {
	case index == "":
		return Shard{}, errors.New("neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX is set; run in a Slurm array or a Kubernetes Indexed Job, or give I/N")
	case count == "":
		return Shard{}, errors.New("a pod is not told how many others there are; set JOB_COMPLETIONS to the Job's completions")
	}
	s, err := fromNumbers(index, count)
	if err != nil {
		err = fmt.Errorf("JOB_COMPLETION_INDEX is %q and JOB_COMPLETIONS %q; the first must be below the second, and that at most %d", index, count, MaxCount)
	}
	return s, err
}

// fromSlurm refuses an array with gaps, which is more likely a retry of some tasks than a new split.
func fromSlurm(getenv func(string) string) (Shard, error) {
	numbers := map[string]int{}
	for _, name := range []string{"ID", "MIN", "MAX", "COUNT"} {
		var err error
		if numbers[name], err = strconv.Atoi(getenv("SLURM_ARRAY_TASK_" + name)); err != nil {
			return Shard{}, fmt.Errorf("SLURM_ARRAY_TASK_%s is no number; give --shard $SLURM_ARRAY_TASK_ID/N", name)
		}
	}
	s := Shard{numbers["ID"] - numbers["MIN"], numbers["COUNT"]}
	if numbers["MAX"]-numbers["MIN"]+1 != s.Count || s.Index < 0 || s.Index >= s.Count || s.Count > MaxCount {
		return Shard{}, fmt.Errorf("the Slurm array has gaps, or over %d tasks; submit a range such as --array=0-15, or give --shard $SLURM_ARRAY_TASK_ID/N", MaxCount)
	}
	return s, nil
}
