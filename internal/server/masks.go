package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/errkind"
	"github.com/sambatch/sambatch/internal/output"
	"github.com/sambatch/sambatch/internal/prompts"
)

// masksRequest is a record of JSON Lines, with those of a run's flags that apply. Without prompts it asks for a search.
type masksRequest struct {
	Image       string          `json:"image"`
	Prompts     json.RawMessage `json:"prompts"`
	Multimask   bool            `json:"multimask"`
	Coordinates string          `json:"coordinates"`
	automatic
}

// automatic has nil for each option that keeps the model's default.
type automatic struct {
	PointsPerSide        *int     `json:"points_per_side"`
	PredIoUThresh        *float64 `json:"pred_iou_thresh"`
	StabilityScoreThresh *float64 `json:"stability_score_thresh"`
	StabilityScoreOffset *float64 `json:"stability_score_offset"`
	BoxNMSThresh         *float64 `json:"box_nms_thresh"`
	MinMaskRegionArea    *int64   `json:"min_mask_region_area"`
}

func (a automatic) over(o *sambatch.AutoOptions) *sambatch.AutoOptions {
	o.PointsPerSide = *cmp.Or(a.PointsPerSide, &o.PointsPerSide)
	o.PredIoUThresh = *cmp.Or(a.PredIoUThresh, &o.PredIoUThresh)
	o.StabilityScoreThresh = *cmp.Or(a.StabilityScoreThresh, &o.StabilityScoreThresh)
	o.StabilityScoreOffset = *cmp.Or(a.StabilityScoreOffset, &o.StabilityScoreOffset)
	o.BoxNMSThresh = *cmp.Or(a.BoxNMSThresh, &o.BoxNMSThresh)
	o.MinMaskRegionArea = *cmp.Or(a.MinMaskRegionArea, &o.MinMaskRegionArea)
	return o
}

func parseMasksRequest(body []byte) (request masksRequest, err error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff")) // as a file from Notepad or PowerShell begins
	if !json.Valid(body) || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return request, Refuse(http.StatusBadRequest, `the body is not one JSON object, such as {"prompts": [{"points": [[40, 60]]}]}`)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return request, errkind.Invalid("%q: it cannot be this %.100s", strings.TrimPrefix(wrong.Field, "automatic."), wrong.Value)
	}
	if err != nil {
		return request, errkind.Invalid("request: %.200s; /openapi.yaml lists the fields", strings.TrimPrefix(err.Error(), "json: "))
	}
	return request, request.check()
}

func (q *masksRequest) check() error {
	// Items of no size count a list without holding it.
	var items []struct{}
	isPrompted := q.Prompts != nil
	switch {
	case isPrompted && (json.Unmarshal(q.Prompts, &items) != nil || items == nil):
		return errkind.Invalid(`"prompts": give a list such as [{"points": [[40, 60]]}, {"box": [0, 0, 50, 80]}]`)
	case len(items) > maxPrompts:
		return errkind.Invalid(`"prompts": there are %d, over the limit of %d; send several requests`, len(items), maxPrompts)
	case isPrompted && q.automatic != automatic{}:
		return errkind.Invalid(`request: "prompts" turns automatic masks off, so leave their options out`)
	case !isPrompted && (q.Multimask || q.Coordinates != ""):
		return errkind.Invalid(`request: "multimask" and "coordinates" need "prompts"`)
	case q.Coordinates != "" && q.Coordinates != "pixels" && q.Coordinates != "fractions":
		return errkind.Invalid(`"coordinates": use pixels or fractions`)
	case q.PointsPerSide != nil && (*q.PointsPerSide < 1 || *q.PointsPerSide > maxPointsPerSide):
		return errkind.Invalid(`"points_per_side": use 1 to %d`, maxPointsPerSide)
	}
	return nil
}

func (s *Server) postMasks(w http.ResponseWriter, r *http.Request) error {
	if err := s.masks.enter(); err != nil {
		return err
	}
	defer s.masks.leave()
	embedding, err := s.uploaded(r)
	if err != nil {
		return err
	}
	body, err := ReadBody(r, maxJSONBytes)
	if err != nil {
		return err
	}
	request, err := parseMasksRequest(body)
	if err != nil {
		return err
	}

	img := &output.Image{Multimask: request.Multimask}
	img.Name, img.Size = cmp.Or(request.Image, r.PathValue("id")), embedding.ImageSize()
	send := func(masks []sambatch.Mask) error {
		img.Masks = masks
		return sendAs(w, "application/json", output.Masks, img)
	}
	if request.Prompts == nil {
		return s.searchAll(r.Context(), embedding, request.over(s.model.DefaultAutoOptions()), send)
	}
	if img.Given, err = prompts.ParseList(request.Prompts, img.Name, img.Size, request.Coordinates); err != nil {
		return errkind.Invalid("prompts: %w", err)
	}
	asked, err := img.Given.ByImage[img.Name].Prompts(img.Size)
	if err != nil {
		return err
	}
	for i := range asked {
		asked[i].Multimask = request.Multimask
	}
	return s.segment(r.Context(), embedding, asked, send)
}

func (s *Server) searchAll(ctx context.Context, e *sambatch.Embedding, options *sambatch.AutoOptions, use useMasks) error {
	if err := options.Validate(); err != nil {
		return err
	}
	return s.search(ctx, func(ctx context.Context) ([]sambatch.Mask, error) { return s.model.SegmentAll(ctx, e, options) }, use)
}
