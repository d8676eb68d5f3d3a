package server

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sambatch/sambatch/internal/machine"
)

// bucketSeconds are the upper ends of the histogram's buckets.
var bucketSeconds = [...]float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}

// requestCounts are kept by a route's pattern, so that no client can add a label.
type requestCounts struct {
	mutex   sync.Mutex
	byRoute map[string]*routeCounts
}

type routeCounts struct {
	byStatus map[int]int64
	within   [len(bucketSeconds)]int64
	all      int64
	seconds  float64
}

func (c *requestCounts) add(r *http.Request, out *reply, began time.Time) {
	route, seconds := cmp.Or(r.Pattern, "none"), time.Since(began).Seconds()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.byRoute[route] == nil {
		c.byRoute[route] = &routeCounts{byStatus: map[int]int64{}}
	}
	counts := c.byRoute[route]
	counts.byStatus[cmp.Or(out.status, http.StatusOK)]++
	counts.all++
	counts.seconds += seconds
	for i, most := range bucketSeconds {
		if seconds <= most {
			counts.within[i]++
		}
	}
}

// exposition is Prometheus's text format.
type exposition struct{ bytes.Buffer }

// begin returns a function that adds a sample to the metric. Its suffix has any labels.
func (e *exposition) begin(name, kind, help string) func(suffix string, value any) {
	fmt.Fprintf(e, "# HELP sambatch_%s %s\n# TYPE sambatch_%[1]s %[3]s\n", name, help, kind)
	return func(suffix string, value any) { fmt.Fprintf(e, "sambatch_%s%s %v\n", name, suffix, value) }
}

func (c *requestCounts) write(e *exposition) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	routes := slices.Sorted(maps.Keys(c.byRoute))
	sample := e.begin("requests_total", "counter", "Requests that have ended. 499 is a client that left.")
	for _, route := range routes {
		byStatus := c.byRoute[route].byStatus
		for _, status := range slices.Sorted(maps.Keys(byStatus)) {
			sample(fmt.Sprintf(`{route=%q,status="%d"}`, route, status), byStatus[status])
		}
	}
	sample = e.begin("request_seconds", "histogram", "Time from a request's header to the end of its reply.")
	for _, route := range routes {
		counts := c.byRoute[route]
		for i, most := range bucketSeconds {
			sample(fmt.Sprintf(`_bucket{route=%q,le="%g"}`, route, most), counts.within[i])
		}
		sample(fmt.Sprintf(`_bucket{route=%q,le="+Inf"}`, route), counts.all)
		sample(fmt.Sprintf(`_sum{route=%q}`, route), counts.seconds)
		sample(fmt.Sprintf(`_count{route=%q}`, route), counts.all)
	}
}

func (s *Server) getMetrics(w http.ResponseWriter, _ *http.Request) error {
	var e exposition
	s.requests.write(&e)
	queues := []*queue{s.uploads, s.masks, s.searches}
	sample := e.begin("queue_requests", "gauge", "Requests that are waiting or being served.")
	for _, q := range queues {
		sample(fmt.Sprintf(`{queue=%q}`, q.name), len(q.places))
	}
	sample = e.begin("queue_limit", "gauge", "Requests that a queue has room for.")
	for _, q := range queues {
		sample(fmt.Sprintf(`{queue=%q}`, q.name), cap(q.places))
	}
	cache, planned := s.cache.count(), s.plan.DeviceBytes()
	if s.plan.OwnMemory() {
		planned = s.plan.HostBytes
	}
	for _, metric := range []struct {
		name, kind, help string
		value            int64
	}{
		{"connections", "gauge", "Open connections.", s.connections.Load()},
		{"cache_embeddings", "gauge", "Embeddings that are ready.", cache.embeddings},
		{"cache_bytes", "gauge", "Memory of those embeddings.", cache.bytes},
		{"cache_limit_bytes", "gauge", "Memory that they may take.", s.cache.limit},
		{"cache_hits_total", "counter", "Embeddings that were found.", cache.hits},
		{"cache_misses_total", "counter", "Embeddings that were not found.", cache.misses},
		{"cache_evictions_total", "counter", "Embeddings that made room for others.", cache.evictions},
		{"planned_memory_bytes", "gauge", "Main memory that the plan allows the process.", planned},
		{"peak_memory_bytes", "gauge", "Most main memory that the process has held.", machine.PeakResidentBytes()},
	} {
		e.begin(metric.name, metric.kind, metric.help)("", metric.value)
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, err := e.WriteTo(w)
	return err
}
