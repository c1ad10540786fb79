package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// table lines up tab-separated cells, under a row of headings, once it is flushed.
type table struct {
	*tabwriter.Writer
	aligned strings.Builder
	out     io.Writer
}

func newTable(out io.Writer) *table {
	t := &table{out: out}
	t.Writer = tabwriter.NewWriter(&t.aligned, 0, 0, 2, ' ', 0)
	return t
}

func (t *table) Flush() error {
	if err := t.Writer.Flush(); err != nil {
		return err
	}
	return writeTable(t.out, t.aligned.String())
}

func writeTable(out io.Writer, aligned string) error {
	if isTerminal(out) {
		aligned = wrapLastColumn(aligned, terminalWidth(out))
	}
	_, err := io.WriteString(out, aligned)
	return err
}

// wrapLastColumn keeps long text under its heading, if the other columns leave it room.
func wrapLastColumn(aligned string, columns int) string {
	const narrowest = 20
	rows := strings.Split(aligned, "\n")
	start := strings.LastIndex(rows[0], "  ") + 2
	for i, row := range rows {
		if columns-start >= narrowest && utf8.RuneCountInString(row) > columns {
			runes := []rune(row)
			rows[i] = hanging(string(runes[:start]), wrap(string(runes[start:]), columns-start))
		}
	}
	return strings.Join(rows, "\n")
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
