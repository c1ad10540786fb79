package qemu

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	serialLines = 20
	qemuLines   = 5
	tailBytes   = 32 << 10
)

var (
	// Firmware and boot loaders draw on a screen, where moving the cursor ends a line.
	cursorMove     = regexp.MustCompile(`\x1b\[[0-9;]*H`)
	terminalEscape = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*|.)`)
)

func (v *vm) Console() string {
	var sections []string
	add := func(title, name string, count int) {
		if lines := lastLines(tail(v.path(name)), count); len(lines) > 0 {
			sections = append(sections, title+"\n  "+strings.Join(lines, "\n  "))
		}
	}
	add("The serial log ends with:", serialLog, serialLines)
	add("QEMU said:", qemuLog, qemuLines)
	return strings.Join(sections, "\n")
}

// tail returns as much of a file's end as can be read.
func tail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-tailBytes, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(io.LimitReader(file, tailBytes))
	return string(text)
}

// lastLines leaves out empty lines, and all that a terminal would act on.
func lastLines(text string, count int) []string {
	text = terminalEscape.ReplaceAllString(cursorMove.ReplaceAllString(text, "\n"), "")
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines {
		lines[i] = strings.TrimSpace(strings.Map(printable, line))
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	return lines[max(0, len(lines)-count):]
}

func printable(r rune) rune {
	switch {
	case r == '\t':
		return ' '
	case !unicode.IsPrint(r) || r == unicode.ReplacementChar:
		return -1
	}
	return r
}
