package server

import "net/http"

// queue bounds the requests of one kind that are waiting or being served. It never makes one wait for a place.
type queue struct {
	name   string
	places chan struct{}
}

func newQueue(name string, places int) *queue { return &queue{name, make(chan struct{}, places)} }

func (q *queue) enter() error {
	select {
	case q.places <- struct{}{}:
		return nil
	default:
		return q.errFull()
	}
}

func (q *queue) leave() { <-q.places }

func (q *queue) errFull() error {
	return Refuse(http.StatusTooManyRequests, "the queue of %s is full; try again shortly", q.name)
}
