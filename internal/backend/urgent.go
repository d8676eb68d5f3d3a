package backend

import "context"

type urgentKey struct{}

// Urgently marks short work that someone is waiting for, such as a click. Other work gives way to it.
func Urgently(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// IsUrgent reports whether the context came through Urgently.
func IsUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }
