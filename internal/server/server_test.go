package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"image"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/prompts"
	"github.com/sambatch/sambatch/internal/testkit/parity"
)

const (
	scene = "examples/tiny/scenes/scene0000.png" // 394 x 402
	click = `{"prompts": [{"points": [[200, 200]]}]}`
)

// served is a server with the tiny model, on a port of its own.
type served struct {
	*Server
	t       *testing.T
	address string
	// stop waits for Serve to return.
	stop func()
}

func serve(t *testing.T, change func(*Config)) *served {
	config := Config{Limits: DefaultLimits(0)}
	if change != nil {
		change(&config)
	}
	options := config.Limits.Budget(sambatch.Options{Device: "cpu", Threads: 2})
	model, openErr := sambatch.Open(t.Context(), parity.TinyModel(), &options)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(openErr, err); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s, ended := &served{Server: New(model, config), t: t, address: listener.Addr().String()}, make(chan struct{})
	go func() {
		defer close(ended)
		if err := errors.Join(s.Serve(ctx, listener), model.Close()); err != nil {
			t.Error(err)
		}
	}()
	s.stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(s.stop)
	return s
}

// client opens no connection ahead of a request, which a server that stops would wait for.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (s *served) send(method, route string, body io.Reader) (status int, text string) {
	request, _ := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+route, body)
	reply, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err.Error()
	}
	return reply.StatusCode, string(data)
}

func (s *served) expect(status int, part, method, route, body string) string {
	s.t.Helper()
	got, text := s.send(method, route, strings.NewReader(body))
	if got != status || !strings.Contains(text, part) || status >= 400 && !json.Valid([]byte(text)) {
		s.t.Errorf("%s %s %.80q: %d %.300s, and not %d with %s", method, route, body, got, text, status, part)
	}
	return text
}

// embed returns the embedding's route.
func (s *served) embed() string {
	var made embeddingReply
	text := s.expect(200, `"width":394,"height":402`, "POST", "/v1/embeddings", string(parity.Read(s.t, scene)))
	if err := json.Unmarshal([]byte(text), &made); err != nil {
		s.t.Fatal(err)
	}
	return "/v1/embeddings/" + made.ID
}

func TestAnEmbeddingLastsUntilItIsDeletedOrUsedLongestAgo(t *testing.T) {
	s := serve(t, nil)
	first := s.embed()
	s.cache.mutex.Lock()
	s.cache.limit = 2 * s.cache.counts.bytes
	s.cache.mutex.Unlock()
	second := s.embed()
	s.expect(200, `"maps":[{"name":"","shape":[1,256,`, "GET", first, "")
	third := s.embed()
	s.expect(404, "upload the image again", "POST", second+"/masks", click)
	s.expect(200, "NUMPY", "GET", first+"/values", "")
	s.expect(404, "no map", "GET", first+"/values?map=stride4", "")
	s.expect(204, "", "DELETE", first, "")
	s.expect(404, "no such embedding", "DELETE", first, "")
	s.expect(200, `"annotations":[]`, "POST", third+"/masks", `{"prompts": []}`)
	for _, line := range []string{
		"sambatch_cache_embeddings 1\n", "sambatch_cache_evictions_total 1\n",
		`sambatch_requests_total{route="POST /v1/embeddings",status="200"} 3`,
		`sambatch_request_seconds_bucket{route="DELETE /v1/embeddings/{id}",le="+Inf"} 2`,
	} {
		s.expect(200, line, "GET", "/metrics", "")
	}
}

func TestBadRequestsGetTheirCause(t *testing.T) {
	s := serve(t, func(c *Config) { c.Limits.MaxPixels, c.Limits.MaxFileBytes = 160_000, 1<<20 })
	masks := s.embed() + "/masks"
	many := func(item string, count int) string { return strings.Repeat(item+",", count-1) + item }
	for _, c := range []struct {
		status     int
		part, body string
	}{
		{400, "one JSON object", ""},
		{400, "one JSON object", "null"},
		{400, "one JSON object", "{}{}"},
		{200, `"file_name":"*"`, "\ufeff{\r\n\"image\": \"*\", \"prompts\": [\r\n{\"box\": [1, 2, 30, 40]}]}\r\n"},
		{200, `"points":[[197,201]]`, `{"prompts": [{"points": [[0.5, 0.5]]}]}`},
		{200, `"points":[[0.5,0.5]]`, `{"prompts": [{"points": [[0.5, 0.5]]}], "coordinates": "pixels"}`},
		{422, "unknown field", `{"prompt": []}`},
		{422, "give a list", `{"prompts": null}`},
		{422, "give a list", `{"prompts": [7]}`},
		{422, "prompt 2: label 1", `{"prompts": [{"points": [[4, 5]]}, {"points": [[4, 5]], "labels": [2]}]}`},
		{422, "has no area", `{"prompts": [{"box": [5, 5, 5, 9]}]}`},
		{422, "outside the image's 394 x 402", `{"prompts": [{"points": [[900, 5]]}]}`},
		{422, "limit of 1024", `{"prompts": [` + many("{}", 1025) + `]}`},
		{422, "limit of 1000", `{"prompts": [{"points": [` + many("[4,5]", 1001) + `]}]}`},
		{422, "leave their options out", `{"prompts": [], "points_per_side": 4}`},
		{422, "need", `{"multimask": true}`},
		{422, "1 to 128", `{"points_per_side": 129}`},
		{422, `invalid \"points_per_side\"`, `{"points_per_side": "many"}`},
		{422, "0 to 1", `{"pred_iou_thresh": 2}`},
		{413, "over the limit", strings.Repeat(" ", maxJSONBytes) + "{}"},
	} {
		s.expect(c.status, c.part, "POST", masks, c.body)
	}
	file := string(parity.Read(t, scene))
	s.expect(422, "no usable image", "POST", "/v1/embeddings", "")
	s.expect(422, "no usable image", "POST", "/v1/embeddings", scene)
	s.expect(422, "ends early", "POST", "/v1/embeddings", file[:len(file)/2])
	s.expect(413, "--max-pixels", "POST", "/v1/embeddings", string(parity.Read(t, "examples/tiny/scenes/scene0002.png")))
	s.expect(413, "--max-file-size", "POST", "/v1/embeddings", file+strings.Repeat(" ", 1<<20))
	s.expect(404, "no such route", "GET", "/v2", "")
	s.expect(405, "takes POST", "GET", masks, "")
	// A reader of unknown length is sent in chunks.
	for padding, want := range map[int]int{0: 200, 1 << 20: 413} {
		chunks := io.MultiReader(strings.NewReader(file), bytes.NewReader(make([]byte, padding)))
		if status, text := s.send("POST", "/v1/embeddings", chunks); status != want {
			t.Errorf("in chunks: %d %s", status, text)
		}
	}
}

func TestTheGuardCoversEveryRoute(t *testing.T) {
	const token, bearer = "0123456789abcdef", "Authorization: Bearer 0123456789abcdef"
	s := serve(t, func(c *Config) { c.Access = Access{Token: token, Hosts: []string{"Lab.example"}} })
	s.Handle("GET /page", getHealth)
	// These requests are handed to the server in memory, as if it had this address.
	ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.7")})
	for _, c := range []struct {
		status        int
		host, headers string
	}{
		{200, "localhost:9", bearer},
		{200, "[::1]:9", bearer},
		{200, "192.0.2.7:9", bearer},
		{200, "lab.example", "Authorization: Basic YW55OjAxMjM0NTY3ODlhYmNkZWY="}, // any:TOKEN
		{200, "127.0.0.1:9", bearer + "|Origin: http://127.0.0.1:9"},
		{200, "localhost", bearer + "|Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: document"},
		{401, "localhost", ""},
		{401, "localhost", bearer + "0"},
		{403, "other.example", bearer},
		{403, "localhost.other.example", bearer},
		{403, "192.0.2.8", bearer},
		{403, "localhost:9", bearer + "|Origin: http://localhost:10"},
		{403, "localhost", bearer + "|Origin: null"},
		{403, "localhost", bearer + "|Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: image"},
	} {
		for _, route := range []string{"/page", "/metrics", healthPath} {
			request, reply := httptest.NewRequestWithContext(ctx, "GET", route, nil), httptest.NewRecorder()
			request.Host = c.host
			for line := range strings.SplitSeq(c.headers, "|") {
				name, value, _ := strings.Cut(line, ": ")
				request.Header.Set(name, value)
			}
			s.ServeHTTP(reply, request)
			want := c.status
			if want == 401 && route == healthPath {
				want = 200
			}
			asks := reply.Header().Get("WWW-Authenticate") != ""
			if reply.Code != want || asks != (want == 401) || reply.Header().Get("Content-Security-Policy") != contentPolicy {
				t.Errorf("%s %+v: %d %v", route, c, reply.Code, reply.Header())
			}
		}
	}
}

func TestOpenAPIHasEveryRoute(t *testing.T) {
	s := serve(t, nil)
	var file struct{ Paths map[string]map[string]any }
	if err := yaml.Unmarshal([]byte(s.expect(200, "openapi:", "GET", "/openapi.yaml", "")), &file); err != nil {
		t.Fatal(err)
	}
	var described []string
	for path, methods := range file.Paths {
		delete(methods, "parameters")
		for method := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(described)
	if routes := slices.Sorted(maps.Keys(s.apiRoutes())); !slices.Equal(described, routes) {
		t.Errorf("it has %q, and not %q", described, routes)
	}
}

func FuzzMasksRequest(f *testing.F) {
	f.Add(click)
	f.Add(`{"prompts": [{"box": [9, 8, 1, 2], "class": 3, "id": "a", "points": [[1, 2]], "labels": [0]}], "coordinates": "pixels"}`)
	f.Add(`{"points_per_side": 3}`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := parseMasksRequest([]byte(body))
		if err != nil || request.Prompts == nil {
			return
		}
		set, err := prompts.ParseList(request.Prompts, "a", image.Pt(50, 40), request.Coordinates)
		var items []struct{}
		if err == nil && (json.Unmarshal(request.Prompts, &items) != nil || len(set.ByImage["a"].Wanted()) != len(items)) {
			t.Errorf("%d prompts became %d", len(items), len(set.ByImage["a"].Wanted()))
		}
	})
}
