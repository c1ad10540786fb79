package atomicfile

import (
	"errors"
	"io"
	"os"
)

// WriteInPlace writes to a path that must not be replaced: a device, a pipe, or the file that
// standard output or error goes to. For any other path it does nothing, and returns false.
func WriteInPlace(path string, write func(io.Writer) error) (bool, error) {
	info, _ := os.Stat(path)
	if info == nil {
		return false, nil
	}
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if open, err := stream.Stat(); err == nil && os.SameFile(info, open) {
			return true, write(stream)
		}
	}
	if info.Mode().IsRegular() {
		return false, nil
	}
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return true, err
	}
	return true, errors.Join(write(device), device.Close())
}
