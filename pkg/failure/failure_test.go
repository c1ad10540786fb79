package failure

import "testing"

func TestLine(t *testing.T) {
	for want, failed := range map[string]*Error{
		"no daemon. Start it.":     Usage.Errorf("no daemon").WithAdvice("Start it."),
		"Is it running? Start it.": Usage.Errorf("Is it running?\n").WithAdvice("Start it."),
		"It is gone.":              Usage.Errorf("It is gone."),
	} {
		if got := failed.Line(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
