package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/sambatch/sambatch"
)

// statusClientLeft is nginx's. Only the metrics see it.
const statusClientLeft = 499

type refusal struct {
	error
	status int
}

func (r refusal) Unwrap() error { return r.error }

// Refuse returns an error that a Handler's client gets with this status, as {"error": MESSAGE}.
func Refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	switch {
	case errors.Is(err, context.Canceled):
		return statusClientLeft
	case errors.Is(err, sambatch.ErrInvalid), errors.Is(err, sambatch.ErrBadImage):
		return http.StatusUnprocessableEntity
	case errors.Is(err, sambatch.ErrNoRoom):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, sambatch.ErrClosed):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// fail answers at once, even if the client is still sending.
func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	if out, ok := w.(*reply); ok && out.status != 0 {
		return // the reply has begun, and the client sees it end early
	}
	status := statusOf(err)
	if status >= http.StatusInternalServerError {
		s.config.Logger.Warn("a request failed", "route", r.Pattern, "error", err)
	}
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	// A recorder can do none of what the controller is asked, and a client that has left needs no answer.
	controller := http.NewResponseController(w)
	if r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
		_ = controller.EnableFullDuplex()
	}
	_ = WriteJSON(w, status, map[string]string{"error": err.Error()})
	_ = controller.Flush()
	if r.Header.Get("Expect") == "" {
		// Many clients read nothing until they have sent everything, and would report a broken pipe instead.
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// checkRoute gives the errors that http.ServeMux would answer in plain text.
func (s *Server) checkRoute(reply http.Header, r *http.Request) error {
	if _, pattern := s.routes.Handler(r); pattern != "" {
		return nil
	}
	var allowed []string
	for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"} {
		if _, pattern := s.routes.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return Refuse(http.StatusNotFound, "there is no such route; /openapi.yaml lists them")
	}
	reply.Set("Allow", strings.Join(allowed, ", "))
	return Refuse(http.StatusMethodNotAllowed, "this route takes %s", reply.Get("Allow"))
}

// WriteJSON sends a whole reply.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	text = append(text, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(status)
	_, err = w.Write(text)
	return err
}

// ReadBody reads a request's body, of up to limit bytes. Its errors have their statuses.
func ReadBody(r *http.Request, limit int64) (body []byte, err error) {
	if r.ContentLength > limit {
		return nil, tooLong(limit)
	}
	if r.ContentLength >= 0 {
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, body)
	} else {
		// A buffer that grew would take more than the limit.
		buffer := bytes.NewBuffer(make([]byte, 0, limit+1+bytes.MinRead))
		_, err = buffer.ReadFrom(io.LimitReader(r.Body, limit+1))
		body = buffer.Bytes()
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, Refuse(http.StatusRequestTimeout, "the body came too slowly")
	case err != nil:
		return nil, Refuse(http.StatusBadRequest, "the body cannot be read: %w", err)
	case int64(len(body)) > limit:
		return nil, tooLong(limit)
	}
	return body, nil
}

func tooLong(limit int64) error {
	return Refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", limit)
}
