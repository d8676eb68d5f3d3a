package main

import (
	"os"
	"os/exec"
	"testing"
)

// TestMain lets a test run this binary as the command, for what only a process of its own can show.
func TestMain(m *testing.M) {
	if os.Getenv("BE_SAMBATCH") != "" {
		main()
	}
	os.Exit(m.Run())
}

func process(t *testing.T, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], args...)
	command.Env = append(os.Environ(), "BE_SAMBATCH=1")
	return command
}
