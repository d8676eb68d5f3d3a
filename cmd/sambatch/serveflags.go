package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sambatch/sambatch"
	"github.com/sambatch/sambatch/internal/imageio"
	"github.com/sambatch/sambatch/internal/server"
	"github.com/sambatch/sambatch/internal/textfile"
)

// tokenVariable holds the token. No flag does, since other users of a machine can see a command line.
const tokenVariable = "SAMBATCH_TOKEN"

type serveFlags struct {
	model   string
	options sambatch.Options
	limits  server.Limits
	access  server.Access

	listen, tokenFile, exif string
	address                 *net.TCPAddr
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8417", "`ADDRESS` and port; any but loopback needs a token, and port 0 picks a free one")
	flags.StringVar(&f.tokenFile, "token-file", "", "`FILE` with the token that clients must send; or set "+tokenVariable)
	flags.StringSliceVar(&f.access.Hosts, "allow-host", nil, "a `LIST` of further names that clients reach this server by")
	addModelFlags(flags, &f.model, &f.options)
	flags.StringVar(&f.options.Preprocess, "preprocess", "sam", "what the model was trained with: sam, medsam or micro-sam")
	flags.StringVar(&f.exif, "exif", "apply", "apply or ignore EXIF orientation")

	f.limits = server.DefaultLimits(0)
	flags.IntVar(&f.limits.Queue, "queue", f.limits.Queue, "uploads in progress, and also searches, before the answer is 429")
	flags.Var((*byteSize)(&f.limits.CacheBytes), "cache-size", "memory for the embeddings that stay ready")
	flags.Int64Var(&f.limits.MaxPixels, "max-pixels", f.limits.MaxPixels, "refuse an uploaded image with more pixels")
	flags.Var((*byteSize)(&f.limits.MaxFileBytes), "max-file-size", "refuse a larger uploaded file")
}

func (f *serveFlags) settle(flags *pflag.FlagSet) error {
	if !slices.Contains(flagChoices["exif"], f.exif) {
		return usageError("--exif: use apply or ignore")
	}
	f.options.IgnoreOrientation = f.exif == "ignore"
	if err := f.settleLimits(flags); err != nil {
		return err
	}
	return f.settleAccess()
}

// settleLimits lowers those that were not given, under a small --max-memory.
func (f *serveFlags) settleLimits(flags *pflag.FlagSet) error {
	const mostQueued, mostBytes = 64, 1 << 40
	switch {
	case f.limits.Queue < 1 || f.limits.Queue > mostQueued:
		return usageError("--queue: use 1 to %d", mostQueued)
	case f.limits.MaxPixels < 1 || f.limits.MaxPixels > imageio.MaxPixels:
		return usageError("--max-pixels: use 1 to %d", imageio.MaxPixels)
	case f.limits.MaxFileBytes > imageio.MaxFileBytes:
		return usageError("--max-file-size: use at most 1GiB")
	case f.limits.CacheBytes > mostBytes:
		return usageError("--cache-size: use at most 1TiB")
	}
	fitting := server.DefaultLimits(f.options.MaxMemory)
	if !flags.Changed("cache-size") {
		f.limits.CacheBytes = fitting.CacheBytes
	}
	if !flags.Changed("max-pixels") {
		f.limits.MaxPixels = fitting.MaxPixels
	}
	if !flags.Changed("max-file-size") {
		f.limits.MaxFileBytes = fitting.MaxFileBytes
	}
	return nil
}

var soundToken = regexp.MustCompile(`^[!-~]{16,512}$`)

func (f *serveFlags) settleAccess() (err error) {
	if f.address, err = net.ResolveTCPAddr("tcp", f.listen); err != nil {
		return usageError("--listen: %v; use an address and a port, such as 127.0.0.1:8080", err)
	}
	if host, _, _ := net.SplitHostPort(f.listen); host != "" && !f.address.IP.IsUnspecified() {
		f.access.Hosts = append(f.access.Hosts, host)
	}
	token := os.Getenv(tokenVariable)
	if f.tokenFile != "" {
		if token, err = readToken(f.tokenFile); err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
	}
	f.access.Token = strings.TrimSpace(token)
	isGiven := token != "" || f.tokenFile != ""
	switch {
	case isGiven && !soundToken.MatchString(f.access.Token):
		return usageError("token: use 16 to 512 ASCII characters without spaces, such as `openssl rand -hex 16` prints")
	case !isGiven && !f.address.IP.IsLoopback():
		return usageError("--listen %s: other machines can reach it, so it needs a token; set %s, or give --token-file",
			f.listen, tokenVariable)
	}
	return nil
}

func readToken(path string) (string, error) {
	const farTooLong = 4 << 10
	file, err := textfile.Open(path, "")
	if err != nil {
		return "", err
	}
	defer file.Close()
	token, err := io.ReadAll(io.LimitReader(file.Reader(), farTooLong))
	return string(token), err
}
