package machine

import (
	"bytes"
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/klog/v2"
)

const (
	keptLines   = 8
	longestLine = 64 << 10
	shownLine   = 300
	hidden      = "***"
)

// output takes what a plugin prints. It finds the plugin's address there, logs the rest and keeps
// the last lines for errors, all without the values of the user's options.
type output struct {
	program string
	address chan netip.AddrPort

	mutex     sync.Mutex
	announced bool
	secrets   []string
	pattern   *regexp.Regexp
	last      []string
	panicked  bool
}

func newOutput(program string) *output {
	return &output{program: program, address: make(chan netip.AddrPort, 1)}
}

// conceal keeps these values out of all that is logged or reported from now on.
func (o *output) conceal(chosen options) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, values := range chosen {
		for _, value := range values {
			quoted := strconv.Quote(value)
			forms := append(strings.Split(value, "\n"), quoted[1:len(quoted)-1], url.QueryEscape(value))
			for _, form := range forms {
				if form = strings.TrimSpace(strings.ToValidUTF8(form, "\ufffd")); form != "" {
					o.secrets = append(o.secrets, form)
				}
			}
		}
	}
	// The longest first, so that a value that begins like another goes whole.
	slices.SortFunc(o.secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	o.secrets = slices.Compact(o.secrets)
	var patterns []string
	for _, secret := range o.secrets {
		pattern := regexp.QuoteMeta(secret)
		if shortWord.MatchString(secret) {
			pattern = `\b` + pattern + `\b`
		}
		patterns = append(patterns, pattern)
	}
	if len(patterns) > 0 {
		o.pattern = regexp.MustCompile(strings.Join(patterns, "|"))
	}
}

// shortWord is hidden only where it stands alone, or a value such as 4 would spoil every "404".
var shortWord = regexp.MustCompile(`^\w{1,5}$`)

func (o *output) redact(text string) string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	text = strings.ToValidUTF8(text, "\ufffd")
	if o.pattern == nil {
		return text
	}
	return o.pattern.ReplaceAllLiteralString(text, hidden)
}

func (o *output) take(line string) {
	shown := strings.TrimSpace(o.redact(line))
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if address, err := netip.ParseAddrPort(strings.TrimSpace(line)); err == nil && address.Addr().IsLoopback() && !o.announced {
		o.announced = true
		o.address <- address
		return
	}
	if shown == "" {
		return
	}
	klog.V(1).Infof("%s: %s", o.program, shown)
	// Of a Go panic, the first line tells the cause and the rest is its stack.
	if o.panicked {
		return
	}
	o.panicked = strings.HasPrefix(shown, "panic: ") || strings.HasPrefix(shown, "fatal error: ")
	if len(shown) > shownLine {
		shown = strings.ToValidUTF8(shown[:shownLine], "") + "..."
	}
	o.last = append(o.last[max(0, len(o.last)+1-keptLines):], shown)
}

// tail returns the last lines as the end of an error's message.
func (o *output) tail() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if len(o.last) == 0 {
		return ""
	}
	return "\nIts last words:\n  " + strings.Join(o.last, "\n  ")
}

// stream cuts standard output or standard error into lines.
type stream struct {
	output   *output
	pending  []byte
	overlong bool
}

func (s *stream) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		s.overlong = s.overlong || len(s.pending)+len(piece) > longestLine
		if !s.overlong {
			s.pending = append(s.pending, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			s.flush()
		}
	}
	return len(data), nil
}

func (s *stream) flush() {
	line := string(s.pending)
	if s.overlong {
		line = "(a line of more than 64 KiB)" // a part of it could end in half a secret
	}
	s.output.take(line)
	s.pending, s.overlong = nil, false
}
