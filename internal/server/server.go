// Package server is the HTTP API of a model. Further routes, such as the review page's, share its guard, its queues and
// its cache of embeddings.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/panics"
	"github.com/sambatch/sambatch/internal/plan"
)

// Config is what a Server needs beside its model.
type Config struct {
	Access
	// Limits are those whose Budget the model was opened with.
	Limits Limits
	// Logger hears of the failures that are the server's own. Nil means silence.
	Logger *slog.Logger
}

// Server is an http.Handler. It is safe for concurrent use once its routes are mounted.
type Server struct {
	config Config
	model  *sambatch.Model
	plan   *plan.Plan
	routes *http.ServeMux
	cache  *cache

	// A request has a place in one of these for as long as it holds memory. A search has one in masks too.
	uploads, masks, searches *queue
	// These share out the memory that the plan has for image files, full-size images and searches' masks.
	fileRoom, pixelRoom, searchRoom *semaphore.Weighted

	connections atomic.Int64
	requests    requestCounts
}

// New serves a model, which stays the caller's to close.
func New(model *sambatch.Model, config Config) *Server {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	limits, planned := config.Limits, plan.Of(model.Plan())
	s := &Server{
		config: config, model: model, plan: planned, routes: http.NewServeMux(), cache: newCache(limits.CacheBytes),
		uploads: newQueue("uploads", limits.Queue), masks: newQueue("masks", 2*limits.Queue),
		searches:   newQueue("searches", limits.Queue),
		fileRoom:   semaphore.NewWeighted(limits.fileRoom()),
		pixelRoom:  semaphore.NewWeighted(planned.DecodeBytes),
		searchRoom: semaphore.NewWeighted(int64(len(model.Plans()) + spareSearches)),
	}
	s.requests.byRoute = map[string]*routeCounts{}
	s.mountAPI()
	return s
}

// Handler answers a request, or returns an error before it has written anything. Refuse gives an error its status.
type Handler func(http.ResponseWriter, *http.Request) error

// Handle mounts a route behind the guard. The pattern is an http.ServeMux's, such as "GET /{$}".
func (s *Server) Handle(pattern string, handler Handler) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := panics.Catch(pattern, func() error { return handler(w, r) }); err != nil {
			s.fail(w, r, err)
		}
	})
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &reply{ResponseWriter: w, timeout: s.config.Limits.ClientTimeout}
	defer s.requests.add(r, out, time.Now())
	setSecurityHeaders(out.Header())
	err := s.config.check(out.Header(), r)
	if err == nil {
		err = s.checkRoute(out.Header(), r)
	}
	if err != nil {
		s.fail(out, r, err)
		return
	}
	s.routes.ServeHTTP(out, r)
}

// Serve answers until ctx ends. The requests in progress then have a while to finish, and are stopped after that.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	timeout := s.config.Limits.ClientTimeout
	web := &http.Server{
		Handler: s, ConnState: s.limitConnections, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: min(headerTimeout, timeout), ReadTimeout: timeout, IdleTimeout: timeout,
		ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	ended := make(chan error, 1)
	go func() { ended <- web.Serve(listener) }()
	select {
	case err := <-ended:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if web.Shutdown(grace) != nil {
		return web.Close()
	}
	return nil
}

func (s *Server) limitConnections(connection net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.connections.Add(-1)
	}
	if state == http.StateNew && s.connections.Add(1) > maxConnections {
		_ = connection.Close() // there is nobody to tell if that fails
	}
}

// reply starts the client's time for reading only once there is something to read, however long the work took.
type reply struct {
	http.ResponseWriter
	timeout time.Duration
	status  int
}

func (r *reply) WriteHeader(status int) {
	if r.status == 0 {
		r.status = status
		_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(r.timeout)) // a recorder has none
		r.ResponseWriter.WriteHeader(status)
	}
}

func (r *reply) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	return r.ResponseWriter.Write(data)
}

// Unwrap is for http.ResponseController.
func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
