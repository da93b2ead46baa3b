package bridge

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
)

// Each driver has its own grammar of URLs, so these patterns only find what may be in one.
var (
	assignment = regexp.MustCompile(`([\pL_][\pL\d_.-]*)[\s"'}]*=`)
	quotation  = regexp.MustCompile(`"[^"]*"`)
	escape     = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	// servers find a host and a port: in Oracle's descriptor, after the last of a user and password, and after the scheme.
	servers = []*regexp.Regexp{
		regexp.MustCompile(`(?i)\(\s*host\s*=\s*([\w.-]+)\s*\)\s*\(\s*port\s*=\s*(\d+)`),
		regexp.MustCompile(`^(?i:jdbc:oracle):.*@(?i:tcps?:)?(?://)?` + server),
		regexp.MustCompile(`^[\w:+-]+://(?:[^=]*@)?` + server),
		regexp.MustCompile(`^(?i:jdbc:sybase:Tds):` + server),
	}
	// databaseName finds what a URL calls its database.
	databaseName = regexp.MustCompile(`(?i)[;(]\s*(?:database(?:Name)?|service_name|sid)\s*=\s*([\w.-]+)|[/:]([a-z][\w-]*)(?:\.\w+)?(?:[;?:]|$)`)
)

const server = `([\w.\\-]+|\[[[:xdigit:]:]+\])(?::(\d+))?(?:[/;?:,]|$)`

// propertyNames returns whatever a driver could take for the name of a property in a URL, after undoing its escapes.
func propertyNames(text string) (names []string) {
	decoded := escape.ReplaceAllStringFunc(text, func(code string) string {
		character, _ := url.PathUnescape(code) // The pattern has checked it.
		return character
	})
	for _, form := range []string{text, decoded, strings.ReplaceAll(text, `\`, "")} {
		for _, m := range assignment.FindAllStringSubmatch(form, -1) {
			names = append(names, m[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Sets reports whether a URL may give a property, in any letter case.
func Sets(url, name string) bool {
	return slices.ContainsFunc(propertyNames(url), func(given string) bool { return strings.ToUpper(given) == strings.ToUpper(name) }) //nolint:staticcheck // As drivers do it.
}

// address returns the server of a URL, or its scheme if that cannot be told. It holds no secret.
func address(url string) string {
	// A password may hold anything, whether it is quoted or is a property.
	location, _, _ := strings.Cut(quotation.ReplaceAllString(url, `""`), "?")
	for _, pattern := range servers {
		if m := pattern.FindStringSubmatch(location); m != nil {
			return strings.TrimSuffix(m[1]+":"+m[2], ":")
		}
	}
	scheme, _ := cutScheme(url)
	return "jdbc:" + scheme
}

// secretIn matches a URL that may hold a password or a key.
var secretIn = regexp.MustCompile(`(?i)(pass|pwd|secret|token|key|credential)[\w.]*\s*=|[^:@]@`)

// Describe returns what a URL calls its database, or "", and whether the URL may hold a secret.
func Describe(url string) (name string, secret bool) {
	secret = secretIn.MatchString(url)
	server := address(url)
	_, rest, found := strings.Cut(url, server)
	if m := databaseName.FindStringSubmatch(rest); found && m != nil {
		name = m[1] + m[2]
	}
	return name, secret
}

// redactor returns what removes the secrets of a URL and its properties from a driver's message.
func redactor(url string, properties map[string]string) func(string) string {
	settings := map[string]string{"connection.url": url}
	for name, value := range properties {
		settings[name] = value
		if secretIn.MatchString(name + "=") {
			settings[name+".secret"] = value
		}
	}
	return config.Redactor(settings)
}
