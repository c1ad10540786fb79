//go:build !linux

package main

import "errors"

func run(string, []string) (int, error) {
	return 0, errors.New("sealing needs Linux namespaces; run the tests on a Linux machine or VM")
}
