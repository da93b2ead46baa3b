//go:build !linux

package testrig

import "syscall"

// dieWithParent does nothing, as only Linux can signal an orphan.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}
