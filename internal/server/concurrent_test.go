package server

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// longSearch takes far longer than any test waits for it.
const longSearch = `{"points_per_side": 128}`

func waitFor(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("never happened: " + what)
		}
	}
}

func (s *served) waitForQueue(q *queue, length int) {
	s.t.Helper()
	waitFor(s.t, fmt.Sprint(length, " ", q.name), func() bool { return len(q.places) == length })
}

func (s *served) dial() net.Conn {
	connection, err := net.Dial("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { connection.Close() })
	_ = connection.SetDeadline(time.Now().Add(time.Minute))
	return connection
}

// begin sends a request's header, and the first part or all of its body.
func (s *served) begin(route string, length int, body string) net.Conn {
	connection := s.dial()
	if _, err := fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", route, length, body); err != nil {
		s.t.Fatal(err)
	}
	return connection
}

func (s *served) expectOn(connection net.Conn, status int) {
	s.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err != nil || reply.StatusCode != status || (status == 429) != (reply.Header.Get("Retry-After") == "1") {
		s.t.Errorf("%+v, and not %d: %v", reply, status, err)
	}
	connection.Close()
}

func TestConcurrentRequestsPastAQueueGet429BeforeTheirBodies(t *testing.T) {
	s := serve(t, func(c *Config) { c.Limits.Queue = 1 })
	masks := s.embed() + "/masks"
	upload := s.begin("/v1/embeddings", 100, "")
	s.waitForQueue(s.uploads, 1)
	s.expectOn(s.begin("/v1/embeddings", 100, ""), 429)
	// A client that reads only once it has sent a large file gets the answer too.
	s.expectOn(s.begin("/v1/embeddings", 16<<20, strings.Repeat(" ", 16<<20)), 429)

	first := s.begin(masks, len(click), "")
	s.begin(masks, len(click), "")
	s.waitForQueue(s.masks, 2)
	s.expectOn(s.begin(masks, len(click), ""), 429)
	_, _ = io.WriteString(first, click)
	s.expectOn(first, 200)

	upload.Close()
	s.waitForQueue(s.uploads, 0)
	s.embed()
}

func TestAConcurrentSearchLetsClicksInAndEndsWithItsClient(t *testing.T) {
	s := serve(t, func(c *Config) { c.Limits.Queue = 1 })
	masks := s.embed() + "/masks"
	want := s.expect(200, "segmentation", "POST", masks, click)
	search := s.begin(masks, len(longSearch), longSearch)
	s.waitForQueue(s.searches, 1)
	for range 5 {
		s.waitForQueue(s.masks, 1)
		s.expect(200, want, "POST", masks, click)
	}
	s.waitForQueue(s.masks, 1)
	s.expect(429, "searches", "POST", masks, "{}")
	search.Close()
	waitFor(t, "the search ends as one whose client left", func() bool {
		_, metrics := s.send("GET", "/metrics", nil)
		return strings.Contains(metrics, `masks",status="499"} 1`)
	})
	s.expect(200, "annotations", "POST", masks, `{"points_per_side": 1}`)
}

func TestConcurrentClientsGetRightAnswersOr429(t *testing.T) {
	s := serve(t, func(c *Config) { c.Limits.Queue = 2 })
	masks, file := s.embed()+"/masks", parity.Read(t, scene)
	bodies := []string{click, `{"points_per_side": 3, "pred_iou_thresh": 0, "stability_score_thresh": 0}`}
	var wanted []string
	for _, body := range bodies {
		wanted = append(wanted, s.expect(200, "segmentation", "POST", masks, body))
	}
	var clients sync.WaitGroup
	for i := range 12 {
		route, body, want := masks, []byte(bodies[i%2]), wanted[i%2]
		if i%4 == 0 {
			route, body, want = "/v1/embeddings", file, `"width":394`
		}
		clients.Go(func() {
			status, text := s.send("POST", route, bytes.NewReader(body))
			for status == 429 {
				time.Sleep(20 * time.Millisecond)
				status, text = s.send("POST", route, bytes.NewReader(body))
			}
			if status != 200 || !strings.Contains(text, want) {
				t.Errorf("client %d: %d %.200s", i, status, text)
			}
		})
	}
	clients.Wait()
}

func TestConcurrentCallersMakeAnEmbeddingOnce(t *testing.T) {
	s := serve(t, nil)
	made, err := s.model.Embed(t.Context(), parity.Image(t, scene))
	if err != nil {
		t.Fatal(err)
	}
	var calls atomic.Int64
	ready := make(chan struct{})
	build := func(ctx context.Context) (*sambatch.Embedding, error) {
		calls.Add(1)
		select {
		case <-ready:
			return made, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	var callers sync.WaitGroup
	ask := func(ctx context.Context, wantErr error) {
		misses := s.cache.count().misses
		callers.Go(func() {
			if got, err := s.Embedding(ctx, "key", build); !errors.Is(err, wantErr) || err == nil && got != made {
				t.Errorf("got %v", err)
			}
		})
		waitFor(t, "the caller waits", func() bool { return s.cache.count().misses > misses })
	}

	alone, leave := context.WithCancel(t.Context())
	ask(alone, context.Canceled)
	s.waitForQueue(s.uploads, 1)
	leave()
	s.waitForQueue(s.uploads, 0)

	first, leave := context.WithCancel(t.Context())
	ask(first, context.Canceled)
	ask(t.Context(), nil)
	leave()
	waitFor(t, "the first caller leaves", func() bool {
		s.cache.mutex.Lock()
		defer s.cache.mutex.Unlock()
		return s.cache.making[cacheKey{name: "key"}].waiters == 1
	})
	close(ready)
	callers.Wait()
	if got, err := s.Embedding(t.Context(), "key", build); got != made || calls.Load() != 2 {
		t.Errorf("%d calls: %v", calls.Load(), err)
	}
	s.expect(404, "no such embedding", "GET", "/v1/embeddings/key", "")
}

func TestSlowClientsAreCutOffButSlowWorkIsNot(t *testing.T) {
	const timeout = 300 * time.Millisecond
	s := serve(t, func(c *Config) { c.Limits.ClientTimeout = timeout })
	s.Handle("POST /slow", func(w http.ResponseWriter, r *http.Request) error {
		_, err := ReadBody(r, 10)
		time.Sleep(2 * timeout)
		if err = errors.Join(err, r.Context().Err()); err != nil {
			return err
		}
		return getHealth(w, r)
	})
	written := make(chan error, 1)
	s.Handle("POST /endless", func(w http.ResponseWriter, _ *http.Request) (err error) {
		for block := make([]byte, 1<<20); err == nil; {
			_, err = w.Write(block)
		}
		written <- err
		return err
	})
	silent, sender := s.dial(), s.begin("/v1/embeddings", 100, "a part")
	s.begin("/endless", 0, "")
	s.expect(200, "ok", "POST", "/slow", "{}")
	s.expectOn(sender, 408)
	if _, err := io.ReadAll(silent); err != nil {
		t.Errorf("a client that sends nothing: %v", err)
	}
	if err := <-written; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a client that reads nothing: %v", err)
	}
}

func TestConnectionsPastTheLimitAreClosed(t *testing.T) {
	s := serve(t, nil)
	s.connections.Store(maxConnections)
	if status, _ := s.send("GET", healthPath, nil); status != 0 {
		t.Errorf("got %d", status)
	}
	waitFor(t, "the refused one is counted out", func() bool { return s.connections.Load() == maxConnections })
	s.connections.Add(-1)
	s.expect(200, "ok", "GET", healthPath, "")
}

func TestStoppingFinishesTheRequestsInProgress(t *testing.T) {
	s := serve(t, nil)
	connection := s.begin(s.embed()+"/masks", len(click), "")
	s.waitForQueue(s.masks, 1)
	go s.stop()
	waitFor(t, "the port closes", func() bool {
		status, _ := s.send("GET", healthPath, nil)
		return status == 0
	})
	_, _ = io.WriteString(connection, click)
	s.expectOn(connection, 200)
}
