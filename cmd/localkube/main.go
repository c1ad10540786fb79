// Command localkube runs a real Kubernetes cluster on this machine.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/localkube/localkube/pkg/failure"
)

func main() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	a.answerTo(os.Args[0])
	os.Exit(untilSecondSignal(signals, func(ctx context.Context) int { return a.run(ctx, os.Args[1:]) }))
}

// untilSecondSignal cancels the work at the first signal, and stops waiting for it at the second.
func untilSecondSignal(signals <-chan os.Signal, work func(context.Context) int) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	finished := make(chan int, 1)
	go func() { finished <- work(ctx) }()
	for {
		select {
		case code := <-finished:
			return code
		case <-signals:
			if ctx.Err() != nil {
				return failure.Interrupted.ExitCode
			}
			cancel()
		}
	}
}
