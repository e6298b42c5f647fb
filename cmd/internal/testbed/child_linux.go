package testbed

import "syscall"

// childAttributes keep Ctrl-C for us to handle, and end the child even if we are killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
