package driver

import (
	"strconv"
	"strings"
)

// capabilityNames is indexed by the kernel's bit number.
var capabilityNames = strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID
	SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER
	SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE
	SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP
	MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)

// BoundingCapabilities names the capabilities that a process can pass on, given its /proc/PID/status.
func BoundingCapabilities(status string) []string {
	var names []string
	for line := range strings.Lines(status) {
		hex, found := strings.CutPrefix(line, "CapBnd:")
		mask, err := strconv.ParseUint(strings.TrimSpace(hex), 16, 64)
		if !found || err != nil {
			continue
		}
		for bit, name := range capabilityNames {
			if mask&(1<<bit) != 0 {
				names = append(names, "CAP_"+name)
			}
		}
	}
	return names
}
