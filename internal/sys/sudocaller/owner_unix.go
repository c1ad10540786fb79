//go:build unix

package sudocaller

import (
	"io/fs"
	"syscall"
)

func ownerOf(file fs.FileInfo) (uid int) {
	if stat, ok := file.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return -1
}
