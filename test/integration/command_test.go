//go:build integration

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience and commandLimit only end a test that hangs; neither is a speed
// target. Both grow with LOCALKUBE_TEST_WAIT_TIMEOUT.
var (
	patience     = waitTimeout() / 3
	commandLimit = 2 * waitTimeout()
)

func waitTimeout() time.Duration {
	asked, _ := time.ParseDuration(setting("WAIT_TIMEOUT")) // localkube refuses a bad one.
	return max(asked, 6*time.Minute)
}

// result is how a command ended.
type result struct {
	args           []string
	stdout, stderr string
	code           int // -1 after a signal
	took           time.Duration
}

func (r result) output() string { return r.stdout + r.stderr }

func (r result) String() string {
	return fmt.Sprintf("%s: exit %d after %s\n%s", strings.Join(r.args, " "), r.code, r.took.Round(time.Millisecond), r.output())
}

// err is nil if the command exited 0.
func (r result) err() error {
	if r.code != 0 {
		return errors.New(r.String())
	}
	return nil
}

// expect ends the test unless the command exited with code and printed every text.
func (r result) expect(t testing.TB, code int, texts ...string) result {
	t.Helper()
	if r.code != code {
		t.Fatalf("want exit %d from %s", code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.output(), text) {
			t.Fatalf("want %q from %s", text, r)
		}
	}
	return r
}

// ok ends the test unless the command exited 0, and returns its trimmed standard output.
func (r result) ok(t testing.TB) string {
	t.Helper()
	return strings.TrimSpace(r.expect(t, 0).stdout)
}

// process is a command that runs in the background, in a process group of its own.
type process struct {
	pid            int
	stdout, stderr syncBuffer
	done           chan struct{}
	result         result
}

// launch starts cmd, which is killed at the end of the test if it is still running.
func launch(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = 5 * time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	began := time.Now()
	check(t, cmd.Start())
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.done)
		if err := cmd.Wait(); errors.Is(err, exec.ErrWaitDelay) {
			fmt.Fprintln(&p.stderr, "(a process that it left behind holds its output open)")
		}
		p.result = result{cmd.Args, p.stdout.String(), p.stderr.String(), cmd.ProcessState.ExitCode(), time.Since(began)}
	}()
	t.Cleanup(func() {
		p.signalGroup(syscall.SIGKILL)
		p.wait()
	})
	return p
}

func (p *process) wait() result {
	<-p.done
	return p.result
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// signalGroup reaches the command's children too, as a terminal's Ctrl-C does.
func (p *process) signalGroup(signal syscall.Signal) {
	if p.running() {
		_ = syscall.Kill(-p.pid, signal) // It may have just ended.
	}
}

// awaitOutput waits until the running command has printed text.
func (p *process) awaitOutput(t testing.TB, text string) {
	t.Helper()
	eventually(t, "the output "+strconv.Quote(text), func() error {
		ended := !p.running()
		output := p.stdout.String() + p.stderr.String()
		if strings.Contains(output, text) {
			return nil
		}
		if ended {
			t.Fatalf("want %q from %s", text, p.wait())
		}
		return fmt.Errorf("so far: %s", output)
	})
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// command is not bound to the test's context, so that cleanups can use it too.
func command(t testing.TB, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), commandLimit)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, program, args...)
}

// host runs a program as root beside the clusters; it must succeed.
func host(t testing.TB, program string, args ...string) string {
	t.Helper()
	return launch(t, command(t, program, args...)).wait().ok(t)
}

// eventually retries probe until it returns nil.
func eventually(t testing.TB, what string, probe func() error) {
	t.Helper()
	within(t, patience, what, probe)
}

func within(t testing.TB, limit time.Duration, what string, probe func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for {
		err := probe()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, what, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

// account is an ordinary user. The nil account is root.
type account struct {
	name       string
	credential syscall.Credential
}

func lookUpAccount(name string) (*account, error) {
	found, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return &account{name, syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}}, nil
}

// own gives the account a folder and everything in it.
func (a *account) own(dir string) error {
	if a == nil {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(a.credential.Uid), int(a.credential.Gid))
	})
}
