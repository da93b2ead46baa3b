// Package jdbcurl parses JDBC URLs and their properties. Any part of a malformed URL may be a
// mislaid password, so errors describe the mistake and quote nothing.
package jdbcurl

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark/tidemark/config"
)

// Scheme says how the Java driver of one subprotocol reads its URLs.
type Scheme struct {
	// Subprotocol is in lower case: "postgresql". Misspelling is how other tools' URLs write it: "postgres".
	Subprotocol, Misspelling string
	// Port is the default one. It is 0 where a URL names a file instead of servers.
	Port int
	// HasModes is set if a word may follow the subprotocol, as in jdbc:mysql:loadbalance://.
	HasModes bool
	// HostOptional is set if the servers may be left out, as in jdbc:postgresql:shop.
	HostOptional bool
	// Verbatim is set if escapes are not decoded.
	Verbatim bool
	// URLWins is set if a property in the URL overrides the same one in the settings.
	URLWins bool
}

// URL is a parsed JDBC URL.
type URL struct {
	Scheme
	// Mode is what follows the subprotocol, in lower case: "loadbalance", "srv".
	Mode string
	// Hosts holds at least one server, unless the URL names a file.
	Hosts []Host
	// Database is the database's name, or the file.
	Database string

	properties []property
}

// property keeps the order of the URL, since what follows a password may be the rest of it.
type property struct {
	name, value string
	afterSecret bool
}

var (
	prefix       = regexp.MustCompile(`^(?i:jdbc):([A-Za-z][A-Za-z0-9-]{0,30})(\+srv)?:`)
	mode         = regexp.MustCompile(`^([A-Za-z]{1,20}):/`)
	propertyName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	swallowed    = regexp.MustCompile(`(?i)[;?,\s]\w*password\d?=`)

	errEscape    = errors.New("has a % that starts no escape; write a percent sign as %25")
	errSeparator = errors.New("must have one ? before its properties and & between them")
	errUserInfo  = errors.New("has an @ after the host; in a user or password write / as %2F and ? as %3F, " +
		"or use connection.user and connection.password")
)

// Subprotocol returns the name of a URL's database in lower case, such as "mysql" or "oracle".
func Subprotocol(url string, known []Scheme) (string, error) {
	u, _, err := cutScheme(url, known)
	return u.Subprotocol, err
}

func cutScheme(text string, known []Scheme) (u URL, rest string, err error) {
	text = strings.TrimSpace(text)
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	m := prefix.FindStringSubmatch(text)
	start, _, hasColon := strings.Cut(text, ":")
	bare, isBare := find(known, start)
	switch {
	case text == "":
		return u, "", errors.New("is empty; it should look like jdbc:mysql://host:3306/database")
	case isQuote(first):
		return u, "", errors.New("is enclosed in quotation marks, which have become part of the value; remove them")
	case isQuote(last) && !strings.Contains(text, "="):
		// After a property the mark may be meant: sessionVariables=time_zone='UTC'.
		return u, "", errors.New("ends in a quotation mark, which has become part of the value; remove it")
	case strings.HasPrefix(text, "${"):
		return u, "", errors.New("is a ${...} reference that no config provider resolved")
	case m == nil && hasColon && isBare:
		return u, "", fmt.Errorf("lacks the jdbc: prefix; it must begin with jdbc:%s", bare.Subprotocol)
	case m == nil:
		return u, "", errors.New("is not a JDBC URL; it should look like jdbc:mysql://host:3306/database")
	}
	written := strings.ToLower(m[1])
	scheme, _ := find(known, written)
	if scheme.Subprotocol != written {
		return u, "", fmt.Errorf("must begin with jdbc:%s, not jdbc:%s", scheme.Subprotocol, written)
	}
	return URL{Scheme: scheme, Mode: strings.TrimPrefix(m[2], "+")}, text[len(m[0]):], nil
}

func isQuote(r rune) bool { return r == '`' || unicode.Is(unicode.Quotation_Mark, r) }

// find returns the scheme of a subprotocol, however that is spelt. An unknown one has only its name.
func find(known []Scheme, name string) (Scheme, bool) {
	name = strings.ToLower(name)
	for _, s := range known {
		if name != "" && (name == s.Subprotocol || name == s.Misspelling) {
			return s, true
		}
	}
	return Scheme{Subprotocol: name}, false
}

// Parse reads a URL of one of the known schemes.
func Parse(text string, known []Scheme) (URL, error) {
	u, rest, err := cutScheme(text, known)
	if err != nil {
		return URL{}, err
	}
	if strings.ContainsRune(rest, 0) {
		return URL{}, errors.New("holds a NUL character")
	}
	location, query, _ := strings.Cut(rest, "?")
	if m := mode.FindStringSubmatch(location); m != nil && u.HasModes && u.Mode == "" {
		u.Mode, location = strings.ToLower(m[1]), location[len(m[1])+1:]
	}
	switch {
	case !slices.Contains(known, u.Scheme):
		err = fmt.Errorf("jdbc:%s is not supported", u.Subprotocol)
	case u.Port == 0:
		err = u.readFile(location)
	default:
		err = u.readServers(location)
	}
	if err == nil {
		err = u.readQuery(query)
	}
	if err != nil {
		return URL{}, err
	}
	return u, nil
}

func (u *URL) readFile(location string) (err error) {
	path, isURI := strings.CutPrefix(location, "file:")
	if isURI {
		if path, err = url.PathUnescape(strings.TrimPrefix(path, "//localhost")); err != nil {
			return errEscape
		}
	}
	if swallowed.MatchString(path) {
		return errSeparator
	}
	u.Database = path
	return nil
}

func (u *URL) readServers(location string) (err error) {
	authority, path := "", location
	rest, hasAuthority := strings.CutPrefix(location, "//")
	switch {
	case hasAuthority:
		parts := splitOutside(rest, '/')
		authority, path = parts[0], strings.TrimSuffix(strings.Join(parts[1:], "/"), "/")
	case u.HostOptional && location == "/":
		path = ""
	case strings.HasPrefix(location, "/"):
		return fmt.Errorf("has a single slash before the host; write jdbc:%s://host", u.Subprotocol)
	case !u.HostOptional || strings.ContainsAny(location, ":/"):
		return fmt.Errorf("lacks the two slashes before the host; write jdbc:%s://host", u.Subprotocol)
	}
	switch {
	case strings.Contains(path, "@"):
		return errUserInfo
	case strings.Contains(path, "="):
		return errSeparator
	case strings.Contains(path, "/"):
		return errors.New("has more than one slash after the host; only the database's name belongs there")
	}
	if u.Database, err = u.decode(path); err != nil {
		return err
	}
	return u.readHosts(authority)
}

func (u *URL) readQuery(query string) error {
	afterSecret := false
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		name, value, hasValue := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		switch wellFormed := propertyName.MatchString(name); {
		case strings.HasPrefix(name, "amp;"):
			return errors.New("has &amp; between its properties; write a plain &")
		case afterSecret && (!wellFormed || (!hasValue && name != "ssl")):
			return errors.New("seems to have an & inside a password; write it as %26, or use connection.password")
		case strings.Contains(name, "@"):
			return errUserInfo
		case !wellFormed, !config.IsSecret(name) && swallowed.MatchString(value):
			return errSeparator
		}
		value, err := u.decode(value)
		if err != nil {
			return err
		}
		u.properties = append(u.properties, property{name, value, afterSecret})
		afterSecret = config.IsSecret(name)
	}
	return nil
}

// decode undoes escapes as the Java driver does: "+" is a space.
func (u *URL) decode(text string) (string, error) {
	if u.Verbatim {
		return text, nil
	}
	decoded, err := url.QueryUnescape(text)
	if err != nil {
		return "", errEscape
	}
	if strings.ContainsRune(decoded, 0) {
		return "", errors.New("holds an escaped NUL character")
	}
	return decoded, nil
}
