package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Access says who may use a server.
type Access struct {
	// Token, if set, must come with each request but that for health: as a bearer token, or as any user's password.
	Token string
	// Hosts are the names that clients may use beside localhost and the address that they connected to.
	Hosts []string
}

// contentPolicy lets a page use this server's own files, and nothing inline.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

func setSecurityHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// check keeps out other people, and the pages of other sites that the user's own browser has open.
func (a Access) check(reply http.Header, r *http.Request) error {
	switch {
	case !a.isOwnHost(r):
		return Refuse(http.StatusForbidden, "the host %.100q is not this server's; if it is, name it with --allow-host", r.Host)
	case isFromAnotherSite(r):
		return Refuse(http.StatusForbidden, "the request comes from another site's page")
	case a.Token != "" && r.URL.Path != healthPath && !a.hasToken(r):
		reply.Set("WWW-Authenticate", `Basic realm="sambatch", charset="UTF-8"`) // a browser then asks for it
		return Refuse(http.StatusUnauthorized, "send the token as Authorization: Bearer TOKEN, or as the password of any user")
	}
	return nil
}

// isOwnHost stops a site that has pointed its own name at this machine. The port may be any, as behind a tunnel.
func (a Access) isOwnHost(r *http.Request) bool {
	host := hostOf(r.Host)
	if host == "localhost" || slices.ContainsFunc(a.Hosts, func(allowed string) bool { return hostOf(allowed) == host }) {
		return true
	}
	address, err := netip.ParseAddr(host)
	if err != nil {
		return false
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return address.IsLoopback() || local != nil && local.IP.Equal(address.AsSlice())
}

// hostOf drops any port, and the brackets of an IPv6 address.
func hostOf(authority string) string {
	if host, _, err := net.SplitHostPort(authority); err == nil {
		authority = host
	}
	return strings.ToLower(strings.Trim(authority, "[]"))
}

// isFromAnotherSite allows only a link to be followed from there, which shows that site nothing.
func isFromAnotherSite(r *http.Request) bool {
	for _, origin := range r.Header.Values("Origin") {
		if parsed, err := url.Parse(origin); err != nil || !strings.EqualFold(parsed.Host, r.Host) {
			return true
		}
	}
	site := r.Header.Get("Sec-Fetch-Site")
	followsLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return (site == "cross-site" || site == "same-site") && !followsLink
}

func (a Access) hasToken(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	// Digests are of one length, so the time tells nothing of the token's.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(a.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
