package server

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/output"
)

type embeddingReply struct {
	ID     string `json:"id"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
}

func replyFor(id string, embedding *sambatch.Embedding) embeddingReply {
	return embeddingReply{id, embedding.ImageSize().X, embedding.ImageSize().Y}
}

func uploadKey(id string) cacheKey { return cacheKey{name: id, uploaded: true} }

func (s *Server) postEmbedding(w http.ResponseWriter, r *http.Request) error {
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return Refuse(http.StatusUnsupportedMediaType, "send the image file's bytes as the body, and not a form")
	}
	embedding, err := s.upload(r)
	if err != nil {
		return err
	}
	id := rand.Text()
	s.cache.put(uploadKey(id), embedding)
	return WriteJSON(w, http.StatusOK, replyFor(id, embedding))
}

// upload reads the body only once there is room for it.
func (s *Server) upload(r *http.Request) (*sambatch.Embedding, error) {
	limit, fileBytes := s.config.Limits.MaxFileBytes, r.ContentLength
	if fileBytes > limit {
		return nil, Refuse(http.StatusRequestEntityTooLarge, "%w; shrink the file, or raise --max-file-size", tooLong(limit))
	}
	if fileBytes < 0 {
		fileBytes = limit
	}
	if err := s.uploads.enter(); err != nil {
		return nil, err
	}
	defer s.uploads.leave()
	if !s.fileRoom.TryAcquire(fileBytes) {
		return nil, s.uploads.errFull()
	}
	defer s.fileRoom.Release(fileBytes)
	file, err := ReadBody(r, limit)
	if err != nil {
		return nil, err
	}
	return s.encode(r.Context(), file)
}

// encode takes a file along a run's own path. The images that wait for the encoder together share a batch.
func (s *Server) encode(ctx context.Context, file []byte) (*sambatch.Embedding, error) {
	needBytes, err := s.measure(file)
	if err != nil {
		return nil, err
	}
	release, err := s.ReservePixels(ctx, needBytes)
	if err != nil {
		return nil, err
	}
	defer release()
	input := sambatch.Input{Data: file, Prepare: func(*sambatch.Input, sambatch.Decoded) error {
		release() // only the small picture waits for the encoder
		return nil
	}}
	for result, err := range s.model.Run(ctx, slices.Values([]sambatch.Input{input})) {
		return result.Embedding, errors.Join(err, result.Err)
	}
	return nil, errors.New("the image gave no result")
}

// measure returns the memory that decoding a file takes, from its header.
func (s *Server) measure(data []byte) (needBytes int64, err error) {
	const anyPixels = 1 << 48
	file, err := imageio.Reader{MaxPixels: s.config.Limits.MaxPixels}.Inspect(data)
	if err != nil {
		if _, otherFault := (imageio.Reader{MaxPixels: anyPixels}).Inspect(data); otherFault == nil {
			return 0, Refuse(http.StatusRequestEntityTooLarge, "%w", err)
		}
		return 0, Refuse(http.StatusUnprocessableEntity, "the body is no usable image: %w", err)
	}
	// NeedBytes allows for the files that a run reads ahead. Here the one file has its own room.
	needBytes = file.NeedBytes - 2*int64(len(data))
	if needBytes > s.plan.DecodeBytes {
		return 0, Refuse(http.StatusRequestEntityTooLarge, "decoding the image takes %d MiB, and there is room for %d; "+
			"shrink it, or raise --max-pixels", needBytes>>20+1, s.plan.DecodeBytes>>20)
	}
	return needBytes, nil
}

var errNoEmbedding = Refuse(http.StatusNotFound, "there is no such embedding, or it has left the cache; upload the image again")

func (s *Server) uploaded(r *http.Request) (*sambatch.Embedding, error) {
	embedding := s.cache.get(uploadKey(r.PathValue("id")))
	if embedding == nil {
		return nil, errNoEmbedding
	}
	return embedding, nil
}

func (s *Server) getEmbedding(w http.ResponseWriter, r *http.Request) error {
	embedding, err := s.uploaded(r)
	if err != nil {
		return err
	}
	type featureMap struct {
		Name  string `json:"name"`
		Shape []int  `json:"shape"`
	}
	facts := struct {
		embeddingReply
		Model       string       `json:"model"`
		Fingerprint string       `json:"fingerprint"`
		Maps        []featureMap `json:"maps"`
	}{replyFor(r.PathValue("id"), embedding), s.plan.Model.String(), s.model.Fingerprint(), nil}
	for _, m := range embedding.Maps() {
		facts.Maps = append(facts.Maps, featureMap{m.Name, m.Shape})
	}
	return WriteJSON(w, http.StatusOK, facts)
}

// getValues takes a place in a queue, since a slow reader holds an embedding that may have left the cache.
func (s *Server) getValues(w http.ResponseWriter, r *http.Request) error {
	if err := s.masks.enter(); err != nil {
		return err
	}
	defer s.masks.leave()
	embedding, err := s.uploaded(r)
	if err != nil {
		return err
	}
	name := r.URL.Query().Get("map")
	if !slices.ContainsFunc(embedding.Maps(), func(m sambatch.FeatureMap) bool { return m.Name == name }) {
		return Refuse(http.StatusNotFound, "this model has no map %.100q; leave it out for the main one", name)
	}
	return sendAs(w, "application/octet-stream", output.MapKind(name), &output.Image{Result: sambatch.Result{Embedding: embedding}})
}

func (s *Server) deleteEmbedding(w http.ResponseWriter, r *http.Request) error {
	if !s.cache.remove(uploadKey(r.PathValue("id"))) {
		return errNoEmbedding
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
