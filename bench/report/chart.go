package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart is narrow, with each title above its bars, so that a phone shows it at nearly full size.
const (
	chartWidth  = 380
	barsLeft    = 6
	barsWidth   = 230
	barHeight   = 14
	rowHeight   = 17
	groupGap    = 8
	chartTop    = 46
	letterWidth = 7
)

const chartStyle = `.page{fill:#fff} text{fill:#1c2128} path{stroke:#1c2128} .title{font-weight:bold}
@media (prefers-color-scheme:dark){.page{fill:#14181d} text{fill:#dfe4ea} path{stroke:#dfe4ea}}`

// The colours differ in lightness too, so they survive colour blindness and print.
var chartTools = []struct{ tool, label, colour string }{
	{Baseline, "kind", "#9aa0a6"},
	{"docker", "localkube docker", "#2b7bd0"},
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
	text := func(x float64, y int, class, words string) {
		fmt.Fprintf(&body, `<text x="%.1f" y="%d" class="%s">%s</text>`+"\n", x, y+barHeight-3, class, html.EscapeString(words))
	}
	bar := func(x, width float64, y int, colour string) {
		fmt.Fprintf(&body, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", x, y, width, barHeight, colour)
	}
	const heading = "Seconds until a cluster is usable: median and range"
	text(barsLeft, 6, "label", heading)
	colours := map[string]string{}
	left := float64(barsLeft)
	for _, entry := range chartTools {
		bar(left, barHeight, 28, entry.colour)
		text(left+barHeight+5, 28, "label", entry.label)
		colours[entry.tool] = entry.colour
		left += float64(barHeight + 20 + letterWidth*len(entry.label))
	}

	y := chartTop
	for i, row := range rows {
		if i == 0 || rows[i-1].Title != row.Title {
			y += groupGap
			text(barsLeft, y, "title", strings.ReplaceAll(row.Title, "`", ""))
			y += rowHeight
		}
		bar(barsLeft, x(row.Median)-barsLeft, y, colours[row.Tool])
		fmt.Fprintf(&body, `<path d="M%.1f %dH%.1f"/>`+"\n", x(row.Min), y+barHeight/2, x(row.Max))
		text(x(row.Max)+6, y, "label", strings.TrimSuffix(fmt.Sprintf("%.1f s, %s", row.Median, row.comparison()), ", "))
		y += rowHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="12">
<title>%s</title>
<style>%s</style>
<rect class="page" width="100%%" height="100%%"/>
%s</svg>
`, chartWidth, y+groupGap, heading, chartStyle, &body)
}
