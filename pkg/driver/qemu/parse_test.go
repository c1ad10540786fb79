package qemu

import (
	"crypto/sha512"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode"
)

func FuzzConverse(f *testing.F) {
	const opening = `{"QMP": {}} {"return": {}, "id": "s-0"} `
	f.Add(opening + `{"event": "STOP"} {"return": {"status": "paused"}, "id": "s-1"}`)
	f.Add(opening + `{"error": {"desc": "no"}, "id": "s-1"}`)
	f.Add(opening + `{"return": {"status": "running"}, "id": "other"}`)
	f.Add(opening + `{"return": [1], "id": "s-1"}`)
	f.Add(`null [`)
	f.Fuzz(func(t *testing.T, said string) {
		_, err := converse(strings.NewReader(said), io.Discard, "s", []string{"query-status"})
		if err == nil && !strings.Contains(said, `"s-1"`) && !strings.Contains(said, `\`) {
			t.Errorf("%q passes for a reply", said)
		}
	})
}

func FuzzChecksumOf(f *testing.F) {
	f.Add(imageList)
	f.Add("abc  " + imageName)
	f.Fuzz(func(t *testing.T, list string) {
		found := checksumOf(imageName, list)
		if found != nil && (len(found) != sha512.Size || !strings.Contains(strings.ToLower(list), fmt.Sprintf("%x", found))) {
			t.Errorf("found %x in %q", found, list)
		}
		want := sha512.Sum512([]byte(list))
		equal(t, "the first line's checksum", string(checksumOf(imageName, fmt.Sprintf("\ufeff%x *%s\r\n%s", want, imageName, list))), string(want[:]))
	})
}

func FuzzRecognize(f *testing.F) {
	f.Add(qcow2Header(3072), int64(1000))
	f.Add(qcow2Header(1<<43), int64(1000))
	f.Add(append(make([]byte, 510), 0x55, 0xaa), int64(513))
	f.Add([]byte("QFI\xfb"), int64(4))
	f.Fuzz(func(t *testing.T, head []byte, fileSize int64) {
		if image, known := recognize(head, fileSize); known && (image.sizeMiB < 1 || image.format == "") {
			t.Errorf("recognized %+v", image)
		}
	})
}

func FuzzLastLines(f *testing.F) {
	f.Add("\x1b]0;title\a\x1b[31mred\x00\xff\x9b\r\n\n\x1b")
	f.Fuzz(func(t *testing.T, text string) {
		lines := lastLines(text, 3)
		for _, line := range lines {
			if line == "" || len(lines) > 3 || strings.ContainsFunc(line, unicode.IsControl) {
				t.Errorf("%q gives %q", text, lines)
			}
		}
	})
}

func TestConsoleShowsTheEndOfALongLog(t *testing.T) {
	s := newSubject(t)
	equal(t, "the console of no VM", s.Console(), "")
	write(t, s.path(serialLog), []byte(strings.Repeat("earlier\r\n", tailBytes)+"\x1bc\x1b[?7lGRUB\x1b[05;01H[\x1b[0;32m OK \x1b[0m]\tlast\r\n\r\n"))
	equal(t, "the console", s.Console(), "The serial log ends with:\n"+strings.Repeat("  earlier\n", serialLines-2)+"  GRUB\n  [ OK ] last")
}
