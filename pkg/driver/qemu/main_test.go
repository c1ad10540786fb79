//go:build unix

package qemu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// quirkVariable tells the fake QEMU how to misbehave.
const quirkVariable = "FAKE_QEMU_QUIRK"

// TestMain stands in for QEMU's programs when it is run by their names. They must be other
// processes, because a process does not see its own lock on a file.
func TestMain(m *testing.M) {
	var err error
	switch program := filepath.Base(os.Args[0]); {
	case program == "qemu-img":
		err = fakeImageTool(os.Args[1:])
	case strings.HasPrefix(program, "qemu-system-"):
		err = fakeEmulator(os.Args[1:], os.Getenv(quirkVariable))
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "qemu:", err)
		os.Exit(1)
	}
}

// fakeImageTool makes a disk that holds its size as text.
func fakeImageTool(args []string) error {
	first, second := args[len(args)-2], args[len(args)-1]
	if args[0] != "convert" {
		return os.WriteFile(first, []byte(second), 0o600)
	}
	content, err := os.ReadFile(first)
	return errors.Join(err, os.WriteFile(second, content, 0o600))
}

func fakeEmulator(args []string, quirk string) error {
	time.AfterFunc(time.Minute, func() { os.Exit(2) }) // in case the test is killed
	if slices.Contains(args, "kvm") && quirk != "has kvm" {
		return errors.New("no access to the KVM module")
	}
	if slices.Contains(args, "-monitor") {
		return nil
	}
	_, notFirst := os.Stat("options")
	if err := os.WriteFile("options", []byte(strings.Join(args, " ")), 0o600); err != nil {
		return err
	}
	switch {
	case quirk == "loses the port" && notFirst != nil:
		return errors.New("Could not set up host forwarding rule")
	case quirk == "crashes":
		return errors.Join(os.WriteFile(serialLog, []byte("\x1b[2JNo bootable device.\r\n"), 0o600), errors.New("out of luck"))
	}
	pid, err := unix.Open(pidFile, unix.O_CREAT|unix.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := unix.FcntlFlock(uintptr(pid), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", monitorFile)
	if err != nil {
		return err
	}
	guest := &fakeGuest{quirk: quirk, status: "running"}
	if status, set := strings.CutPrefix(quirk, "is "); set {
		guest.status = status
	}
	for !guest.off {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		guest.serve(client)
	}
	return os.WriteFile(serialLog, []byte("Power down\n"), 0o600)
}

type fakeGuest struct {
	quirk, status string
	off           bool
}

// serve talks to one client, amid the events and the late replies that a real monitor sends.
func (g *fakeGuest) serve(client net.Conn) {
	defer client.Close()
	fmt.Fprint(client, `{"QMP": {"version": {}, "capabilities": []}}`+"\r\n")
	requests := json.NewDecoder(client)
	for negotiated := false; ; negotiated = true {
		var request qmpRequest
		if requests.Decode(&request) != nil {
			return
		}
		fmt.Fprint(client, `{"event": "RTC_CHANGE", "data": {"offset": 1}}`+"\r\n"+`{"return": {"status": "late"}, "id": "other-1"}`+"\r\n")
		reply := `"return": {}`
		switch {
		case negotiated == (request.Execute == "qmp_capabilities"):
			reply = `"error": {"class": "CommandNotFound", "desc": "out of order"}`
		case request.Execute == "query-status":
			reply = fmt.Sprintf(`"return": {"status": %q}`, g.status)
		case request.Execute == "cont" && g.status == "internal-error":
			reply = `"error": {"class": "GenericError", "desc": "a reset is required"}`
		case request.Execute == "cont" && g.status != "io-error":
			g.status = "running"
		case request.Execute == "system_powerdown":
			g.off = g.status == "running" && g.quirk != "ignores the button"
		}
		fmt.Fprintf(client, `{%s, "id": %q}`+"\r\n", reply, request.ID)
	}
}
