package javaworker

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that times out from leaving workers behind.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
