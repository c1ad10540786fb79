package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/progress"
)

// renderer shows progress. Its methods may be called from several goroutines.
type renderer interface {
	report(progress.Event)
	// finish ends the current step, with the failure if there was one.
	finish(*failure.Error)
}

// isTerminal takes a reader or a writer.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func terminalWidth(stream io.Writer) int {
	if file, ok := stream.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}

// printable keeps text from a pod's log or a user's file from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func capitalize(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// hanging puts a mark before a message, and lines up the message's further lines.
func hanging(mark, message string) string {
	indent := strings.Repeat(" ", utf8.RuneCountInString(mark))
	return mark + strings.ReplaceAll(strings.TrimRight(printable(message), "\n"), "\n", "\n"+indent)
}

func formatElapsed(elapsed time.Duration) string {
	if elapsed >= time.Minute {
		return elapsed.Round(time.Second).String()
	}
	return fmt.Sprintf("%.1fs", elapsed.Seconds())
}

func formatDownload(event progress.Event) string {
	const mebibyte = 1 << 20
	if event.Total <= 0 {
		return fmt.Sprintf("%.1f MiB", float64(event.Done)/mebibyte)
	}
	return fmt.Sprintf("%.1f of %.1f MiB", float64(event.Done)/mebibyte, float64(event.Total)/mebibyte)
}

func fractionDone(event progress.Event) float64 {
	if event.Total <= 0 {
		return 0
	}
	return min(max(float64(event.Done)/float64(event.Total), 0), 1)
}

// downloadMarks thins out download events, which come with every read.
type downloadMarks map[string]int64

// advance reports whether a download is new, or has entered another of its parts.
func (m downloadMarks) advance(event progress.Event, parts int) (isNew, moved bool) {
	const partOfUnknownSize = 64 << 20
	mark := int64(fractionDone(event) * float64(parts))
	if event.Total <= 0 {
		mark = event.Done / partOfUnknownSize
	}
	last, seen := m[event.Name]
	m[event.Name] = mark
	return !seen, !seen || mark != last
}
