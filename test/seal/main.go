// Command seal runs a command where it cannot disturb the machine:
//
//	seal COMMAND [ARG...]
//
// The command gets network, mount, PID, UTS, IPC and cgroup namespaces of its
// own, with loopback as the only interface. Whatever it starts, mounts or
// freezes ends with it. seal needs Linux and root.
package main

import (
	"fmt"
	"os"
)

// exitSealFailed tells seal's own failures from the command's, as env and
// timeout do.
const exitSealFailed = 125

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: seal COMMAND [ARG...]")
		os.Exit(exitSealFailed)
	}
	code, err := run(os.Args[0], os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "seal:", err)
		if code == 0 {
			code = exitSealFailed
		}
	}
	os.Exit(code)
}
