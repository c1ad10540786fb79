package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

const (
	chartWidth  = 760
	barsLeft    = 250
	barsWidth   = 340
	barHeight   = 14
	rowHeight   = 17
	groupGap    = 10
	chartTop    = 50
	legendEntry = 140
)

// The colours differ in lightness too, so they survive colour blindness and print.
var chartTools = []struct{ tool, label, colour string }{
	{Baseline, "kind", "#9aa0a6"},
	{"docker", "localkube docker", "#0b5cad"},
	{"native", "localkube native", "#e69f00"},
}

// Chart returns an SVG image of the starts: a bar for each median, and a line for its range.
func (r Results) Chart() string {
	rows, _ := r.splitRows()
	// Larger clusters would squeeze the other bars, and the table has them.
	rows = slices.DeleteFunc(rows, func(row Row) bool { return row.Nodes > 3 })
	longest := 1.0
	for _, row := range rows {
		longest = max(longest, row.Max)
	}
	x := func(seconds float64) float64 { return barsLeft + seconds/longest*barsWidth }

	var body strings.Builder
	text := func(x float64, y int, anchor, words string) {
		fmt.Fprintf(&body, `<text x="%.1f" y="%d" text-anchor="%s">%s</text>`+"\n", x, y+barHeight-3, anchor, html.EscapeString(words))
	}
	bar := func(x, width float64, y int, colour string) {
		fmt.Fprintf(&body, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", x, y, width, barHeight, colour)
	}
	const heading = "Seconds until a cluster is usable: median and range"
	text(barsLeft, 8, "start", heading)
	colours := map[string]string{}
	for i, entry := range chartTools {
		left := float64(barsLeft + i*legendEntry)
		bar(left, barHeight, 30, entry.colour)
		text(left+barHeight+5, 30, "start", entry.label)
		colours[entry.tool] = entry.colour
	}

	y := chartTop
	for i, row := range rows {
		if i == 0 || rows[i-1].Title != row.Title {
			y += groupGap
			text(barsLeft-8, y, "end", strings.ReplaceAll(row.Title, "`", ""))
		}
		bar(barsLeft, x(row.Median)-barsLeft, y, colours[row.Tool])
		fmt.Fprintf(&body, `<path d="M%.1f %dH%.1f" stroke="#000"/>`+"\n", x(row.Min), y+barHeight/2, x(row.Max))
		text(x(row.Max)+6, y, "start", strings.TrimSuffix(fmt.Sprintf("%.1f s, %s", row.Median, row.comparison()), ", "))
		y += rowHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="12">
<title>%s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, chartWidth, y+groupGap, heading, &body)
}
