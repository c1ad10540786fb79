//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// dockerHost is in the seal's own /run.
const dockerHost = "unix:///run/docker.sock"

func (r *rig) startDockerd(ctx context.Context) error {
	// An empty configuration keeps the machine's /etc/docker/daemon.json out.
	config := filepath.Join(r.work, "daemon.json")
	if err := os.WriteFile(config, []byte("{}"), 0o644); err != nil {
		return err
	}
	logFile, err := os.Create(filepath.Join(r.out, "dockerd.log"))
	if err != nil {
		return err
	}
	defer logFile.Close()

	args := []string{"--config-file", config, "--data-root", filepath.Join(r.work, "docker"), "--host", dockerHost}
	// Older daemons lower their OOM score unless told not to, which a sandbox may forbid.
	if _, err := r.shell.output(ctx, "dockerd", "--oom-score-adjust=0", "--version"); err == nil {
		args = append(args, "--oom-score-adjust=0")
	}
	// It outlives an interrupt, so that the clusters can still be deleted.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	daemon := exec.CommandContext(life, "dockerd", args...)
	daemon.Env, daemon.Stdout, daemon.Stderr = r.shell.env, logFile, logFile
	daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	daemon.Cancel, daemon.WaitDelay = func() error { return daemon.Process.Signal(syscall.SIGTERM) }, 15*time.Second
	if err := daemon.Start(); err != nil {
		stop()
		return fmt.Errorf("start dockerd (Debian package docker.io): %w", err)
	}
	r.cleanUps = append(r.cleanUps, func() {
		stop()
		_ = daemon.Wait() // Its log says how it ended.
	})
	err = retry(ctx, time.Minute, 100*time.Millisecond, func(ctx context.Context) error {
		_, err := r.shell.output(ctx, "docker", "version")
		return err
	})
	if err != nil {
		return fmt.Errorf("dockerd does not answer; see %s: %w", logFile.Name(), err)
	}
	return nil
}
