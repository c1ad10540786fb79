package qemu

import (
	"bytes"
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/progress"
)

const imageName = "debian-13-genericcloud-amd64.qcow2"

var (
	imageContent = bytes.Repeat([]byte("a cloud image "), 10000)
	imageList    = fmt.Sprintf("%x  %s.json\r\n%x  %[2]s\r\n", sha512.Sum512(nil), imageName, sha512.Sum512(imageContent))
)

func withSite(t *testing.T, list string, image http.HandlerFunc) *subject {
	site := http.NewServeMux()
	site.HandleFunc("/"+checksumList, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, list) })
	site.HandleFunc("/"+imageName, image)
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)
	s := newSubject(t)
	s.imageSite = server.URL
	return s
}

func serveImage(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, imageName, time.Time{}, bytes.NewReader(imageContent))
}

func TestParallelStartsDownloadOnce(t *testing.T) {
	var requests atomic.Int32
	s := withSite(t, imageList, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		serveImage(w, r)
	})
	write(t, s.cachedImage()+".part", bytes.Repeat([]byte("left by a killed download"), 10000))
	var starts errgroup.Group
	for range 5 {
		starts.Go(func() error { return s.Fetch(t.Context()) })
	}
	check(t, starts.Wait())
	equal(t, "the number of downloads", requests.Load(), 1)
	equal(t, "whether the image is whole", read(t, s.cachedImage()) == string(imageContent), true)
	finished := 0
	for _, event := range s.events {
		if event.Kind == progress.KindDownload && event.Done == event.Total {
			finished++
		}
	}
	equal(t, "the number of reports that it is done", finished, 1)
}

func TestACutDownloadGoesOn(t *testing.T) {
	s := withSite(t, imageList, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			serveImage(w, r)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(imageContent)))
		_, _ = w.Write(imageContent[:len(imageContent)/2])
	})
	check(t, s.Fetch(t.Context()))
	equal(t, "whether the image is whole", read(t, s.cachedImage()) == string(imageContent), true)
}

func TestAFailedDownloadLeavesNoImage(t *testing.T) {
	for cause, s := range map[string]*subject{
		"does not match its checksum": withSite(t, imageList, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "another") }),
		"404 Not Found":               withSite(t, imageList, http.NotFound),
		"does not list":               withSite(t, "<html>Sign in</html>", serveImage),
	} {
		expectFailure(t, s.Fetch(t.Context()), failure.Download, cause, "--vm-image")
		left, err := os.ReadDir(filepath.Dir(s.cachedImage()))
		check(t, err)
		for _, file := range left {
			if !strings.HasSuffix(file.Name(), ".lock") {
				t.Errorf("%s is left after: %s", file.Name(), cause)
			}
		}
	}
}
