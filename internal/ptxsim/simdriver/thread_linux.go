package simdriver

import "syscall"

func threadID() int { return syscall.Gettid() }
