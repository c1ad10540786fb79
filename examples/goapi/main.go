// Command goapi takes a new cluster through the Go API, and deletes it again.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"

	"github.com/localkube/localkube/examples/goapi/tour"
	"github.com/localkube/localkube/pkg/failure"
)

func main() {
	var options tour.Options
	flag.StringVar(&options.Image, "image", "busybox:1.37", "an image that holds busybox")
	flag.StringVar(&options.Archive, "archive", "", "load the image from this file, not from Docker or its registry")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := tour.Run(ctx, options, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s\n", err, failure.From(err).Advice)
		os.Exit(1)
	}
}
