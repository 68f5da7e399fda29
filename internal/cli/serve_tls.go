package cli

import (
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"bulkhead/internal/app"
)

func tlsFlags(flags *pflag.FlagSet, config *app.Config) {
	flags.StringVar(&config.TLSCert, "tls-cert", "", "a PEM `file` with the certificate chain to serve TLS with; a renewal needs no restart")
	flags.StringVar(&config.TLSKey, "tls-key", "", "a PEM `file` with that certificate's key")
}

func checkTLSFlags(config *app.Config) (err error) {
	switch {
	case (config.TLSCert == "") != (config.TLSKey == ""):
		return usagef("--tls-cert and --tls-key go together; give both or neither")
	case strings.Contains(config.TLSCert+config.TLSKey, "-----BEGIN"): // a later message would quote it
		return usagef("--tls-cert and --tls-key take the paths of files, not their contents")
	case config.TLSKey != "":
		config.TLSKey, err = filepath.Abs(config.TLSKey) // a sandbox hides it by its full path
	}
	return err
}

func parseProxies(texts []string) (networks []netip.Prefix, err error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		network, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil && !strings.Contains(text, "/") { // a zone may hold a slash
			network, err = address.Prefix(address.BitLen())
		}
		if err == nil && network.Addr().Is4In6() {
			network, err = network.Addr().Unmap().Prefix(network.Bits() - 96)
		}
		if err != nil {
			return nil, usagef("--trusted-proxy takes an IP address or a network, such as 127.0.0.1 or 10.0.0.0/8, and %q is neither", brief(text, 60))
		}
		networks = append(networks, network)
	}
	return networks, nil
}
