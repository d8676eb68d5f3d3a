package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
)

//go:embed report.html
var pageSource string

var page = template.Must(template.New("").Parse(pageSource))

// document is what both Markdown and HTML show.
type document struct {
	Title  string
	Notes  []string
	Table  [][]string
	Charts []chart
}

type chart struct {
	Title string
	Bars  []bar
}

type bar struct {
	Name, Text     string
	Value, Percent float64
}

func (d *document) chart(title string, bars []bar) {
	most := 0.0
	for _, b := range bars {
		most = max(most, b.Value)
	}
	for i := range bars {
		bars[i].Percent = 100 * bars[i].Value / most
	}
	if most > 0 {
		d.Charts = append(d.Charts, chart{title, bars})
	}
}

func rate(r Rate) string {
	return fmt.Sprintf("%.3g (%.3g to %.3g)", r.Median, r.Least, r.Most)
}

func mib(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }

func provenance(r *Report) string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %d threads of %s, %s, on %s at commit %s; %s", r.Device, r.Threads, r.Processor, r.System, r.Date, r.Commit, r.Driver), "; ") + "."
}

func describe(r *Report) document {
	d := document{
		Title: "sambatch on " + r.Device,
		Notes: []string{provenance(r), fmt.Sprintf("Its measured peak is %.4g GFLOP/s. Rates are medians, with their range. Only what says \"planned\" is not measured.", r.PeakFLOPs/1e9)},
		Table: [][]string{{"Case", "Weights", "Encoder, images/s", "Of peak", "Decoder, clicks/s", "Files/s", "Cold start", "Memory, planned", "Memory, measured", "Error against fp32"}},
	}
	var speed, memory []bar
	var timed []Case
	for _, c := range r.Cases {
		m := c.Measured
		if m == nil {
			d.Notes = append(d.Notes, c.Name()+" was skipped: "+c.Skipped+".")
			continue
		}
		distance := "not run"
		if m.Error != nil {
			distance = fmt.Sprintf("%.1e", *m.Error)
		}
		d.Table = append(d.Table, []string{c.Name(), c.Weights, rate(m.Encoder), fmt.Sprintf("%.0f%%", 100*m.FLOPsPerSecond/r.PeakFLOPs),
			rate(m.Decoder), rate(m.Files), fmt.Sprintf("%.1f s", m.ColdStart), mib(c.Planned.Bytes), mib(m.PeakBytes), distance})
		speed = append(speed, bar{Name: c.Name(), Text: fmt.Sprintf("%.3g", m.Encoder.Median), Value: m.Encoder.Median})
		memory = append(memory, bar{Name: c.Name(), Text: mib(m.PeakBytes), Value: float64(m.PeakBytes)})
		if c.Batch == r.Cases[0].Batch && c.Precision == r.Cases[0].Precision {
			timed = append(timed, c)
		}
	}
	d.chart("Encoder, images a second", speed)
	d.chart("Memory, measured", memory)
	for _, c := range timed {
		var bars []bar
		seconds := c.Measured.Operations
		for _, name := range slices.SortedFunc(maps.Keys(seconds), func(a, b string) int { return cmp.Compare(seconds[b], seconds[a]) }) {
			bars = append(bars, bar{Name: name, Text: fmt.Sprintf("%.4g ms", 1e3*seconds[name]), Value: seconds[name]})
		}
		d.chart("Time by operation: "+c.Name(), bars)
	}
	return d
}

// WriteHTML writes a page that needs no other file.
func WriteHTML(w io.Writer, r *Report) error { return page.Execute(w, describe(r)) }

// WriteMarkdown writes the same, with its charts as text.
func WriteMarkdown(w io.Writer, r *Report) error { return describe(r).markdown(w) }

func (d document) markdown(w io.Writer) error {
	text := "# " + d.Title + "\n\n" + strings.Join(d.Notes, "\n\n") + "\n\n"
	for i, row := range d.Table {
		if text += "| " + strings.Join(row, " | ") + " |\n"; i == 0 {
			text += strings.Repeat("|---", len(row)) + "|\n"
		}
	}
	for _, c := range d.Charts {
		text += "\n## " + c.Title + "\n\n```\n"
		for _, b := range c.Bars {
			text += fmt.Sprintf("%-30s %10s %s\n", b.Name, b.Text, strings.Repeat("█", int(max(b.Percent, 0)/2.5)))
		}
		text += "```\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// Compare writes the encoder's rates side by side, as Markdown.
func Compare(w io.Writer, all []*Report) error {
	d := document{Title: "Encoder, images a second", Table: [][]string{{"Case"}}, Notes: []string{"Each column was measured in a run of its own."}}
	for column, r := range all {
		d.Table[0], d.Notes = append(d.Table[0], fmt.Sprintf("%s, %s", r.Device, r.Date)), append(d.Notes, provenance(r))
		for _, c := range r.Cases {
			row := slices.IndexFunc(d.Table, func(cells []string) bool { return cells[0] == c.Name() })
			if row < 0 {
				row, d.Table = len(d.Table), append(d.Table, append([]string{c.Name()}, make([]string, len(all))...))
			}
			if c.Measured != nil {
				d.Table[row][1+column] = rate(c.Measured.Encoder)
			}
		}
	}
	return d.markdown(w)
}
