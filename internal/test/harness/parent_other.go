//go:build !linux

package harness

import "os/exec"

func dieWithParent(*exec.Cmd) {}
