package main

import (
	"io"
	"log/slog"
)

// warnings shows the library's, without the time and level that a terminal has no use for.
func warnings(stderr io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch a.Key {
		case slog.TimeKey, slog.LevelKey:
			return slog.Attr{}
		case slog.MessageKey:
			a.Key = "warning"
		}
		return a
	}}))
}
