package jdbcurl

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Host is one server of a URL.
type Host struct {
	Name string
	Port int
}

// String returns "host:port".
func (h Host) String() string { return net.JoinHostPort(h.Name, strconv.Itoa(h.Port)) }

var (
	hostName = regexp.MustCompile(`^[\w.-]+$`)

	errHost = errors.New("has a malformed host; write host, host:port or [IPv6]:port, with commas between several")
	errPort = errors.New("has a port that is not a number from 1 to 65535; in a password before the host, " +
		"write , / and ? as %2C, %2F and %3F")
)

func (u *URL) readHosts(authority string) error {
	for _, entry := range splitOutside(authority, ',') {
		entry = strings.TrimSpace(entry)
		if parts := splitOutside(entry, '@'); len(parts) > 1 {
			last := len(parts) - 1
			if err := u.readUserInfo(strings.Join(parts[:last], "@")); err != nil {
				return err
			}
			entry = parts[last]
		}
		name, port, err := u.readHost(entry)
		if err != nil {
			return err
		}
		host := Host{Name: cmp.Or(name, "localhost"), Port: u.Port}
		if port != "" {
			if host.Port, err = strconv.Atoi(port); err != nil || host.Port < 1 || host.Port > 65535 {
				return errPort
			}
		}
		if _, err := netip.ParseAddr(host.Name); err != nil && !hostName.MatchString(host.Name) {
			return errHost
		}
		u.Hosts = append(u.Hosts, host)
	}
	return nil
}

func (u *URL) readUserInfo(info string) error {
	user, password, hasPassword := strings.Cut(info, ":")
	if err := u.hoist("user", user); err != nil || !hasPassword {
		return err
	}
	return u.hoist("password", password)
}

func (u *URL) readHost(entry string) (name, port string, err error) {
	if list, ok := strings.CutPrefix(entry, "address=("); ok {
		return u.readPairs(strings.ReplaceAll(list, ") (", ")("), ")(")
	}
	if list, ok := strings.CutPrefix(entry, "("); ok {
		return u.readPairs(list, ",")
	}
	if rest, ok := strings.CutPrefix(entry, "["); ok {
		name, rest, ok = strings.Cut(rest, "]")
		if !ok || (rest != "" && rest[0] != ':') {
			return "", "", errHost
		}
		return name, strings.TrimPrefix(rest, ":"), nil
	}
	if strings.Contains(entry, "=") {
		return "", "", errSeparator
	}
	if strings.Count(entry, ":") > 1 {
		return "", "", errHost
	}
	name, port, _ = strings.Cut(entry, ":")
	return name, port, nil
}

// readPairs reads what follows the first parenthesis of (host=h,port=p) or address=(host=h)(port=p).
func (u *URL) readPairs(list, separator string) (name, port string, err error) {
	list, closed := strings.CutSuffix(list, ")")
	if !closed {
		return "", "", errHost
	}
	for pair := range strings.SplitSeq(list, separator) {
		key, value, ok := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if !ok || !propertyName.MatchString(key) {
			return "", "", errHost
		}
		switch strings.ToLower(key) {
		case "host":
			name = strings.Trim(value, "[]")
		case "port":
			port = value
		case "type": // Source or replica: hosts are tried in the order written.
		default:
			if err := u.hoist(key, value); err != nil {
				return "", "", err
			}
		}
	}
	return name, port, nil
}

// hoist makes one host's property the whole URL's.
func (u *URL) hoist(name, value string) error {
	value, err := u.decode(value)
	if err != nil {
		return err
	}
	for _, p := range u.properties {
		if strings.EqualFold(p.name, name) && p.value != value {
			return errors.New("gives its hosts different credentials or properties; they must be the same for all")
		}
	}
	u.properties = append(u.properties, property{name: name, value: value})
	return nil
}

// splitOutside splits at each separator that is not inside parentheses.
func splitOutside(text string, separator byte) []string {
	var parts []string
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '(':
			i += max(0, strings.IndexByte(text[i:], ')'))
		case separator:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
