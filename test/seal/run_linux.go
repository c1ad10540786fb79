package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// seal runs itself twice more, and tells the stages apart by argv[0].
const (
	stagePrepare = "seal-prepare"
	stageInit    = "seal-init"
	self         = "/proc/self/exe"
)

const (
	// signalGrace is how long the command may clean up after a signal.
	signalGrace   = 10 * time.Second
	teardownLimit = time.Minute
)

var endingSignals = []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}

func run(stage string, command []string) (int, error) {
	switch stage {
	case stagePrepare:
		return 0, prepare(command)
	case stageInit:
		return runInit(command)
	default:
		return supervise(command)
	}
}

// supervise stays outside the namespaces, so that it can take them down
// whatever happens inside.
func supervise(command []string) (code int, err error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("making namespaces and cgroups needs root; run it with sudo")
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endingSignals...)

	parents, err := ownCgroups()
	if err != nil {
		return 0, err
	}
	if err := delegateControllers(parents); err != nil {
		return 0, err
	}
	groups, err := makeChildren(parents)
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), teardownLimit)
		defer cancel()
		err = errors.Join(err, destroy(ctx, groups))
	}()
	if err != nil {
		return 0, err
	}
	return runSealed(command, groups, signals)
}

// runSealed returns once the command has ended or has outstayed a signal.
// Processes may be left in groups.
func runSealed(command []string, groups []cgroup, signals <-chan os.Signal) (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("make a socket pair: %w", err)
	}
	link, innerLink := os.NewFile(uintptr(pair[0]), "link"), os.NewFile(uintptr(pair[1]), "link")
	defer link.Close()

	inner := &exec.Cmd{
		Path:  self,
		Args:  append([]string{stagePrepare}, command...),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		ExtraFiles: []*os.File{innerLink},
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		},
	}
	if err := errors.Join(inner.Start(), innerLink.Close()); err != nil {
		return 0, fmt.Errorf("make namespaces: %w", err)
	}
	for _, group := range groups {
		if err := group.add(inner.Process.Pid); err != nil {
			return 0, errors.Join(err, inner.Process.Kill())
		}
	}
	if _, err := link.Write([]byte{0}); err != nil {
		return 0, fmt.Errorf("release the sealed process: %w", err)
	}

	// The exit code comes over the link because waiting for a namespace's
	// init hangs for as long as any process in it is frozen.
	exited := make(chan int, 1)
	go func() {
		code := []byte{exitSealFailed}
		_, _ = io.ReadFull(link, code)
		exited <- int(code[0])
	}()
	select {
	case code := <-exited:
		return code, nil
	case received := <-signals:
		_ = inner.Process.Signal(received)
		select {
		case code := <-exited:
			return code, nil
		case <-time.After(signalGrace):
			return 0, fmt.Errorf("%s was still running %s after the signal %q, and is killed", command[0], signalGrace, received)
		}
	}
}
