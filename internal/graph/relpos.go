package graph

// AttentionForm chooses between RelPosAttention and the plain steps that it fuses.
type AttentionForm uint8

// The forms of relative-position attention.
const (
	Fused AttentionForm = iota
	Unfused
)

func (f AttentionForm) String() string { return [...]string{"fused", "unfused"}[f] }

// Windows says how a square grid of tokens is cut for attention. Windows start at the top left;
// the last ones overhang the grid, and the tokens out there are padding.
type Windows struct {
	Grid, Side      int
	Heads, HeadSize int
}

// Across returns the number of windows along a side of the grid.
func (w Windows) Across() int { return (w.Grid + w.Side - 1) / w.Side }

// Tokens returns the number of tokens in a window, padding included.
func (w Windows) Tokens() int { return w.Side * w.Side }

// Width returns the number of channels in all heads together.
func (w Windows) Width() int { return w.Heads * w.HeadSize }

// RelPos is what every form of relative-position attention reads. Within a window and a head,
//
//	score(q, k) = q·k / sqrt(HeadSize) + q·RowTable[row(q)-row(k)+Side-1] + q·ColTable[col(q)-col(k)+Side-1]
type RelPos struct {
	Windows
	// QKV has one row for each token of the grid: all heads' queries, then keys, then values.
	QKV *Tensor
	// Padding is the row of QKV that stands for each token outside the grid. Those are not masked.
	Padding            *Tensor
	RowTable, ColTable *Tensor
}

// RelPosAttention is the fused form, which stores neither the position terms nor the scores.
type RelPosAttention struct {
	result
	RelPos
}

// RelPosBias stores the position terms: a row for each window, head and query, a column for each key.
type RelPosBias struct {
	result
	RelPos
}

// RelPosScores adds the scaled products of queries and keys to Bias.
type RelPosScores struct {
	result
	RelPos
	Bias *Tensor
}

// RelPosMix sums the values by Weights, which is shaped like the scores, and drops the padding.
type RelPosMix struct {
	result
	RelPos
	Weights *Tensor
}

func (r RelPos) tableFLOPs(queries int) int64 { return productFLOPs(queries, 2*r.Side, r.Width()) }
func (r RelPos) keyFLOPs(queries int) int64   { return productFLOPs(queries, r.Tokens(), r.Width()) }
func (r RelPos) paddedQueries() int           { return r.Across() * r.Across() * r.Tokens() }

// RelPosAttention adds that operation.
func (s Scope) RelPosAttention(r RelPos) *Tensor {
	queries := r.Grid * r.Grid
	flops := r.tableFLOPs(queries) + 2*r.keyFLOPs(queries)
	return s.add(&RelPosAttention{s.result(queries, r.Width(), flops, r.QKV, r.Padding, r.RowTable, r.ColTable), r})
}

// RelPosBias adds that operation.
func (s Scope) RelPosBias(r RelPos) *Tensor {
	queries := r.paddedQueries()
	return s.add(&RelPosBias{s.result(queries*r.Heads, r.Tokens(), r.tableFLOPs(queries), r.QKV, r.Padding, r.RowTable, r.ColTable), r})
}

// RelPosScores adds that operation.
func (s Scope) RelPosScores(r RelPos, bias *Tensor) *Tensor {
	return s.add(&RelPosScores{s.result(bias.Rows, bias.Cols, r.keyFLOPs(r.paddedQueries()), r.QKV, r.Padding, bias), r, bias})
}

// RelPosMix adds that operation.
func (s Scope) RelPosMix(r RelPos, weights *Tensor) *Tensor {
	return s.add(&RelPosMix{s.result(r.Grid*r.Grid, r.Width(), r.keyFLOPs(r.paddedQueries()), r.QKV, r.Padding, weights), r, weights})
}
