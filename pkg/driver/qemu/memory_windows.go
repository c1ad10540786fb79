package qemu

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func physicalMemory() (uint64, error) {
	// MEMORYSTATUSEX
	var status struct {
		length, load uint32
		total        uint64
		_            [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	if ok, _, err := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx").Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return 0, err
	}
	return status.total, nil
}
