package server

import (
	_ "embed"
	"errors"
	"io"
	"net/http"

	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/version"
	"github.com/sambatch/sambatch/internal/wholefile"
)

const healthPath = "/health"

//go:embed openapi.yaml
var openAPI []byte

// apiRoutes are those that openapi.yaml describes.
func (s *Server) apiRoutes() map[string]Handler {
	return map[string]Handler{
		"POST /v1/embeddings":            s.postEmbedding,
		"GET /v1/embeddings/{id}":        s.getEmbedding,
		"DELETE /v1/embeddings/{id}":     s.deleteEmbedding,
		"GET /v1/embeddings/{id}/values": s.getValues,
		"POST /v1/embeddings/{id}/masks": s.postMasks,
		"GET " + healthPath:              getHealth,
		"GET /metrics":                   s.getMetrics,
		"GET /openapi.yaml":              getOpenAPI,
	}
}

func (s *Server) mountAPI() {
	for pattern, handler := range s.apiRoutes() {
		s.Handle(pattern, handler)
	}
}

func getHealth(w http.ResponseWriter, _ *http.Request) error {
	return WriteJSON(w, http.StatusOK, map[string]string{"status": "ok", "version": version.Release()})
}

func getOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/yaml")
	_, err := w.Write(openAPI)
	return err
}

// sendAs answers with the file that a run would save for an image.
func sendAs(w http.ResponseWriter, contentType string, kind *output.Kind, img *output.Image) error {
	w.Header().Set("Content-Type", contentType)
	return kind.Write(oneFile{w}, img)
}

// oneFile is an output.Sink for a kind that has one file and no link.
type oneFile struct{ io.Writer }

func (f oneFile) File(_ string, content wholefile.Content) error { return content(f.Writer) }

func (oneFile) Link(output.Link) error { return errors.ErrUnsupported }
