//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// diskUsage returns the bytes allocated below the folders. A file with several links counts once.
func diskUsage(folders ...string) (total int64, err error) {
	const blockSize = 512
	type inode struct{ device, number uint64 }
	seen := map[inode]bool{}
	for _, folder := range folders {
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			var file unix.Stat_t
			if err == nil {
				err = unix.Lstat(path, &file)
			}
			if id := (inode{file.Dev, file.Ino}); err == nil && !seen[id] {
				seen[id] = true
				total += file.Blocks * blockSize
			}
			if errors.Is(err, fs.ErrNotExist) && path != folder {
				return nil // A running node removes files.
			}
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return total, nil
}

// flushDisk keeps the writes of one measurement from slowing the next.
func flushDisk(folder string) error {
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}

func requireFreeDisk(folder string, bytes int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(folder, &disk); err != nil {
		return err
	}
	if free := int64(disk.Bavail) * disk.Bsize; free < bytes {
		return fmt.Errorf("%s has %d MB free, and %d MB are needed; choose a smaller image", folder, free/megabyte, bytes/megabyte)
	}
	return nil
}
