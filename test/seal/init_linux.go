package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"

	"golang.org/x/sys/unix"
)

// runInit is PID 1 of the seal. When it returns, the kernel kills the rest.
func runInit(command []string) (int, error) {
	if os.Getpid() != 1 {
		return 0, errors.New(stageInit + " is an inner stage and runs only in namespaces that seal made")
	}
	unix.CloseOnExec(linkFD)
	link := os.NewFile(linkFD, "link")
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endingSignals...)

	path, err := exec.LookPath(command[0])
	if err != nil {
		return 0, err
	}
	child, err := os.StartProcess(path, command, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, err
	}
	exited := make(chan int, 1)
	go func() { exited <- reapUntil(child.Pid) }()
	abandoned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, link)
		close(abandoned)
	}()

	for {
		select {
		case received := <-signals:
			_ = child.Signal(received)
		case code := <-exited:
			if _, err := link.Write([]byte{byte(code)}); err != nil {
				return code, fmt.Errorf("report the exit code: %w", err)
			}
			return code, nil
		case <-abandoned:
			// The supervisor may have been killed, and then nobody else thaws.
			thaw([]cgroup{{dir: cgroupRoot}})
			return exitSealFailed, nil
		}
	}
}

// reapUntil collects orphans until pid ends, and returns its code as a shell would.
func reapUntil(pid int) int {
	for {
		var status unix.WaitStatus
		reaped, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return exitSealFailed
		case reaped == pid && status.Signaled():
			return 128 + int(status.Signal())
		case reaped == pid:
			return status.ExitStatus()
		}
	}
}
