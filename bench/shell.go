//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// shell runs commands in an environment that owes nothing to the user's.
type shell struct {
	env    []string
	stdin  io.Reader
	log    *os.File
	within time.Duration
}

func (s shell) with(variables ...string) shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

func (s shell) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.WaitDelay = s.env, s.stdin, time.Second
	return cmd
}

// cost is what one command took.
type cost struct {
	took    time.Duration
	peakRSS int64
}

// run sends a command's output to the log.
func (s shell) run(ctx context.Context, args ...string) (cost, error) {
	ctx, cancel := context.WithTimeout(ctx, s.within)
	defer cancel()
	fmt.Fprintln(s.log, "$", strings.Join(args, " "))
	logged, _ := s.log.Seek(0, io.SeekEnd)
	cmd := s.command(ctx, args)
	cmd.Stdout, cmd.Stderr = s.log, s.log

	began := time.Now()
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	peak := make(chan int64)
	go func() { peak <- watchPeakRSS(ctx, cmd.Process.Pid) }()
	err := cmd.Wait()
	took := time.Since(began)
	if err != nil {
		said, _ := io.ReadAll(io.NewSectionReader(s.log, logged, 1<<20))
		err = commandError(ctx, args, err, string(said))
	}
	cancel()
	return cost{took: took, peakRSS: <-peak}, err
}

func (s shell) output(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, s.within)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := s.command(ctx, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", commandError(ctx, args, err, stderr.String())
	}
	return stdout.String(), nil
}

func commandError(ctx context.Context, args []string, err error, said string) error {
	const shownLines = 8
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	lines := strings.Split(strings.TrimSpace(said), "\n")
	return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, strings.Join(lines[max(0, len(lines)-shownLines):], "\n"))
}

// watchPeakRSS reads the kernel's high-water mark until ctx ends. The figure from wait(2) will
// not do: it is the largest among the command, its parent and all that it ran, kubeadm included.
func watchPeakRSS(ctx context.Context, pid int) (peak int64) {
	for {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil {
			peak = max(peak, field(status, "VmHWM:")*kibibyte)
		}
		if sleep(ctx, 50*time.Millisecond) != nil {
			return peak
		}
	}
}
