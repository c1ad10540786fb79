package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// High ports come from the node port range, which lies below every system's ephemeral one.
const (
	firstHighPort = 30000
	highPortCount = 2768
)

type portKey struct {
	service types.UID
	port    int32
}

// forwarder listens on loopback for the Services' ports. Only the controller's goroutine calls it.
type forwarder struct {
	// lifetime ends the connections in progress, which outlast any one pass.
	lifetime  context.Context
	config    Config
	listeners map[portKey]*listener
}

type listener struct {
	*net.TCPListener
	port   uint16
	target atomic.Pointer[netip.AddrPort]
}

func newForwarder(lifetime context.Context, config Config) *forwarder {
	return &forwarder{lifetime: lifetime, config: config, listeners: map[portKey]*listener{}}
}

func (f *forwarder) keepOnly(wanted []portKey) {
	for key, l := range f.listeners {
		if !slices.Contains(wanted, key) {
			_ = l.Close()
			delete(f.listeners, key)
		}
	}
}

// open listens for each of a Service's TCP ports: on its saved port, else its own, else a high one.
func (f *forwarder) open(service *corev1.Service) (hostPorts, error) {
	saved, opened := parseHostPorts(service.Annotations[portsAnnotation]), hostPorts{}
	for _, port := range tcpPorts(service) {
		target := netip.AddrPortFrom(f.config.Node, uint16(port.NodePort))
		if clusterIP, err := netip.ParseAddr(service.Spec.ClusterIP); err == nil && port.NodePort == 0 {
			target = netip.AddrPortFrom(clusterIP, uint16(port.Port))
		}
		key := portKey{service.UID, port.Port}
		l, running := f.listeners[key]
		if !running {
			var err error
			if l, err = f.listen(saved[port.Port], uint16(port.Port), uint16(port.NodePort)); err != nil {
				return nil, fmt.Errorf("forwarding port %d: %w", port.Port, err)
			}
			f.listeners[key] = l
		}
		l.target.Store(&target)
		if !running {
			go f.accept(l)
		}
		opened[port.Port] = l.port
	}
	return opened, nil
}

func (f *forwarder) listen(preferred ...uint16) (l *listener, err error) {
	const randomTries = 50
	for range randomTries {
		preferred = append(preferred, uint16(firstHighPort+rand.IntN(highPortCount)))
	}
	for _, port := range preferred {
		if port == 0 || int(port) == f.config.ReservedPort {
			continue
		}
		var bound *net.TCPListener
		if bound, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, port))); err == nil {
			return &listener{TCPListener: bound, port: port}, nil
		}
	}
	return nil, err
}

func (f *forwarder) accept(l *listener) {
	for {
		client, err := l.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of file descriptors, which passes as connections end.
			f.config.Progress.Warn("Accepting on port %d: %v", l.port, err)
			select {
			case <-f.lifetime.Done():
				return
			case <-time.After(time.Second):
				continue
			}
		}
		go func() {
			defer client.Close()
			defer context.AfterFunc(f.lifetime, func() { _ = client.Close() })()
			if err := f.config.Relay(f.lifetime, client, *l.target.Load()); err != nil && f.lifetime.Err() == nil {
				f.config.Progress.Warn("Forwarding port %d: %v", l.port, err)
			}
		}()
	}
}
