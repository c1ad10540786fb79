//go:build linux

package main

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/net/dns/dnsmessage"
)

// startResolver answers every DNS query with "no such name". Where nothing answers, a lookup
// through Docker's resolver stalls for seconds, which a tool would not suffer on a user's machine.
func startResolver(ctx context.Context, address string) (stop func(), err error) {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	if err != nil {
		return nil, fmt.Errorf("start the resolver: %w", err)
	}
	go func() {
		query := make([]byte, 4096)
		for {
			size, client, err := socket.ReadFrom(query)
			if err != nil {
				return
			}
			if answer, err := noSuchName(query[:size]); err == nil {
				_, _ = socket.WriteTo(answer, client) // The client asks again.
			}
		}
	}()
	return func() { socket.Close() }, nil
}

func noSuchName(query []byte) ([]byte, error) {
	var message dnsmessage.Message
	if err := message.Unpack(query); err != nil {
		return nil, err
	}
	message.Response, message.RecursionAvailable, message.RCode = true, true, dnsmessage.RCodeNameError
	message.Additionals = nil
	return message.Pack()
}
