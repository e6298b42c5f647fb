package testbed

import (
	"fmt"
	"os"
	"strings"
)

// PeakMiB is the most memory that a process has had resident, its code included. It is 0 once the process has ended.
func PeakMiB(pid int) float64 { return statusMiB(pid, "VmHWM:") }

// CodeMiB is the part of a process's resident memory that comes from files.
func CodeMiB(pid int) float64 { return statusMiB(pid, "RssFile:") }

func statusMiB(pid int, label string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := strings.Cut(string(status), label)
	var kib float64
	_, _ = fmt.Sscan(value, &kib)
	return kib / 1024
}
