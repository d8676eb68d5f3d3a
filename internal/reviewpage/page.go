// Package reviewpage is the page where a person finds a folder's worst masks and corrects them: its assets, and the
// routes behind them. The routes are the page's own, and may change with any release.
package reviewpage

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sambatch/sambatch/internal/plan"
	"github.com/sambatch/sambatch/internal/review"
	"github.com/sambatch/sambatch/internal/server"
)

//go:embed assets
var assets embed.FS

// contentTypes does not ask the system, since some name a type for .js that browsers refuse to run.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// Page is a folder that is open for review.
type Page struct {
	folder   *review.Folder
	settings Settings
	server   *server.Server

	open        *openImage
	pictureRoom *semaphore.Weighted
	// lastRead spares a large mask file being read again for each pan and zoom.
	lastRead atomic.Pointer[review.Image]
	// encoding holds the keys of the embeddings that the encoder is making.
	encoding sync.Map
}

// Open reads a folder. The page needs Close.
func Open(ctx context.Context, out string) (*Page, error) {
	opened, err := review.Open(ctx, out)
	if err != nil {
		return nil, err
	}
	settings, err := settingsOf(opened.Manifest())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", out, err), opened.Close())
	}
	return &Page{folder: opened, settings: settings, open: newOpenImage(), pictureRoom: semaphore.NewWeighted(picturePixels)}, nil
}

// Settings returns what the folder's masks were made with.
func (p *Page) Settings() Settings { return p.settings }

// Close frees the folder's files and any open image.
func (p *Page) Close() error {
	p.open.idle.Stop()
	p.open.closeInTurn()
	return p.folder.Close()
}

// Mount adds the routes. It refuses a model with other weights than the folder's.
func (p *Page) Mount(s *server.Server) error {
	if s.Model().Fingerprint() != p.settings.Fingerprint {
		return fmt.Errorf("%s was made with other weights (%s); leave out --model, or name a copy of those",
			p.folder.Path(), p.settings.Model)
	}
	p.server = s
	for pattern, handler := range map[string]server.Handler{
		"GET /{$}":                asset,
		"GET /assets/{name}":      asset,
		"GET /review/folder":      answer(p.summary),
		"GET /review/masks":       answer(p.masks),
		"GET /review/order":       answer(p.order),
		"GET /review/problems":    answer(p.problems),
		"GET /review/image":       answer(p.image),
		"GET /review/objects":     answer(p.objectsInView),
		"GET /review/picture":     p.picture,
		"POST /review/candidates": answer(withStep(p.candidates)),
		"POST /review/correct":    answer(withStep(p.correct)),
		"POST /review/accept":     answer(withStep(p.saving(review.Accept))),
		"POST /review/delete":     answer(withStep(p.saving(review.Delete))),
		"POST /review/reclass":    answer(withStep(p.saving(review.SetClass))),
		"POST /review/undo":       answer(withStep(p.undo)),
	} {
		s.Handle(pattern, func(w http.ResponseWriter, r *http.Request) error { return withStatus(handler(w, r)) })
	}
	return nil
}

func (p *Page) plan() *plan.Plan { return plan.Of(p.server.Model().Plan()) }

func (p *Page) isTiled() bool { return p.settings.Tiles.Size > 0 }

func asset(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	if name == "" {
		name = "index.html"
	}
	data, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return server.Refuse(http.StatusNotFound, "the page has no such file")
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, err = w.Write(data)
	return err
}

// reply is a JSON object.
type reply = map[string]any

func answer(find func(*http.Request) (reply, error)) server.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		found, err := find(r)
		if errors.Is(err, errNeedsEncoding) {
			found, err = reply{"needsEncoding": true}, nil
		}
		if err != nil {
			return err
		}
		return server.WriteJSON(w, http.StatusOK, found)
	}
}

func withStatus(err error) error {
	switch {
	case errors.Is(err, review.ErrNotFound):
		return server.Refuse(http.StatusNotFound, "%w", err)
	case errors.Is(err, review.ErrInvalid):
		return refuse("%w", err)
	case errors.Is(err, review.ErrConflict):
		return server.Refuse(http.StatusConflict, "%w", err)
	}
	return err
}

func refuse(format string, args ...any) error {
	return server.Refuse(http.StatusUnprocessableEntity, format, args...)
}
