package ports

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/localkube/localkube/pkg/profile"
)

var errInUse = errors.New("it is in use")

// listen returns a *net.TCPListener or a *net.UDPConn, of the address's own family only.
func listen(port profile.Port) (io.Closer, error) {
	network := string(port.Protocol) + "6"
	if port.Address.Is4() {
		network = string(port.Protocol) + "4"
	}
	if port.Protocol == profile.UDP {
		socket, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(port.Listener()))
		return socket, plainly(err)
	}
	socket, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(port.Listener()))
	return socket, plainly(err)
}

// plainly leaves out the address, which the caller names.
func plainly(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return errInUse
	}
	if failed, ok := errors.AsType[*os.SyscallError](err); ok {
		return failed.Err
	}
	return err
}

// Probe says why this machine cannot listen on a port, or returns nil.
func Probe(ctx context.Context, port profile.Port) error {
	// macOS lets a listener on loopback hide another program's on all addresses.
	if runtime.GOOS == "darwin" && port.Protocol == profile.TCP && port.Address.IsLoopback() {
		if connection, err := (&net.Dialer{Timeout: time.Second}).DialTCP(ctx, "tcp", netip.AddrPort{}, port.Listener()); err == nil {
			_ = connection.Close()
			return errInUse
		}
	}
	socket, err := listen(port)
	if err != nil {
		return err
	}
	return socket.Close()
}
