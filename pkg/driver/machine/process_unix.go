//go:build unix

package machine

import "syscall"

// shielded keeps Ctrl-C from the plugin, which must first be asked what it has made.
func shielded() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
