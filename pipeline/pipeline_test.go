package pipeline

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type item int

func (item) bytes() int64 { return 100 }

func count(limit int, made *atomic.Int64) iter.Seq[item] {
	return func(yield func(item) bool) {
		for i := 0; i < limit && yield(item(i)); i++ {
			made.Add(1)
		}
	}
}

func takes(duration func(item) time.Duration) func(context.Context, []item) error {
	return func(_ context.Context, items []item) error {
		time.Sleep(duration(items[0]))
		return nil
	}
}

func collect(t *testing.T, source iter.Seq[item], stages ...Stage[item]) (got []item) {
	for i, err := range Run(t.Context(), source, 100, stages...) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, i)
	}
	return got
}

func TestUnevenWorkersKeepTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		uneven := takes(func(i item) time.Duration { return time.Duration(i*7%5) * time.Second })
		got := collect(t, count(50, new(atomic.Int64)), Stage[item]{Workers: 4, Bytes: item.bytes, QueueBytes: 300, Do: uneven}, Stage[item]{Workers: 2, Batch: 3, Do: uneven})
		if len(got) != 50 || !slices.IsSorted(got) {
			t.Fatal(got)
		}
	})
}

func TestStagesOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, stage := time.Now(), Stage[item]{Do: takes(func(item) time.Duration { return time.Second })}
		collect(t, count(10, new(atomic.Int64)), stage, stage, stage)
		if simulated := time.Since(start); simulated != 12*time.Second {
			t.Fatal(simulated)
		}
	})
}

func TestBatchesFillUnlessTheSourceStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		stalling := func(yield func(item) bool) {
			for i := item(0); i < 9 && yield(i); i++ {
				if i == 5 {
					time.Sleep(time.Hour)
				}
			}
		}
		collect(t, stalling, Stage[item]{Batch: 4, Linger: time.Second, Do: func(_ context.Context, items []item) error {
			sizes = append(sizes, len(items))
			return nil
		}})
		if !slices.Equal(sizes, []int{4, 2, 3}) {
			t.Fatal(sizes)
		}
	})
}

func TestASlowReaderHoldsTheSourceBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made atomic.Int64
		for _, err := range Run(t.Context(), count(1000, &made), 100, Stage[item]{Bytes: item.bytes, QueueBytes: 500, Do: takes(func(item) time.Duration { return 0 })}) {
			if err != nil {
				t.Error(err)
			}
			synctest.Wait()
			break
		}
		// Five fill the queue; the reader, the worker and the source's own queue have one each.
		if made.Load() != 8 {
			t.Fatalf("%d items were read", made.Load())
		}
	})
}

func TestAStagesErrorEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("broken")
		var last error
		for i, err := range Run(t.Context(), count(1000, new(atomic.Int64)), 100, Stage[item]{Workers: 3, Do: func(_ context.Context, items []item) error {
			if items[0] == 7 {
				return broken
			}
			return nil
		}}) {
			if last != nil || i >= 7 {
				t.Fatalf("item %d came after the failure", i)
			}
			last = err
		}
		if !errors.Is(last, broken) {
			t.Fatal(last)
		}
	})
}

func TestNoMoreThanInFlightAreAdmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made atomic.Int64
		for i, err := range Run(t.Context(), count(20, &made), 3, Stage[item]{Bytes: item.bytes, QueueBytes: 1e6, Do: takes(func(item) time.Duration { return 0 })}) {
			if synctest.Wait(); err != nil || made.Load() != min(int64(i)+3, 20) {
				t.Fatalf("at item %d, %d were admitted: %v", i, made.Load(), err)
			}
		}
	})
}
