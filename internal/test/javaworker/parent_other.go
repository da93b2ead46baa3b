//go:build !linux

package javaworker

import "os/exec"

func dieWithParent(*exec.Cmd) {}
