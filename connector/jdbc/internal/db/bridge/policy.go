package bridge

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
)

var (
	// dangerousName matches, in upper case, the properties by which drivers load code, write or serve files, or
	// run SQL as they connect. Each vendor spells them its own way.
	dangerousName = regexp.MustCompile(`CLASS|FACTORY|INTERCEPTOR|LISTENER|CALLBACK|PLUGIN|PROVIDER|LIBRARY|JNDI|SERIALIZ|EXTENSION|LOCALINFILE|` +
		`(LOG|LOGGER|TRACE|CAPTURE|DUMP|CONFIG)[_.]?(FILE|PATH|DIR)|^INIT$|INIT_?(SQL|STRING)|SQLINIT|^CREATE($|FROM|DATABASE)|(RESTORE|RECOVERY)FROM`)
	// indirect matches the URLs that name an engine in the driver's own process, or a place to fetch settings from.
	indirect = regexp.MustCompile(`(?i)^jdbc:\w+:(embedded|local|native|oo):|@\s*(ldaps?:|config-\w+:/)`)
)

// policy is what the worker lets its connectors ask of a driver. Whoever may create a connector must not
// thereby run code on the worker, or read its files.
type policy struct {
	// allowed holds the entries of jdbc.bridge.allow, and trusted the properties that are not to be refused.
	allowed, trusted []string
}

// cutScheme takes a URL or an entry of jdbc.bridge.allow, and returns its scheme in lower case and what follows.
func cutScheme(text string) (scheme, rest string) {
	scheme, rest, _ = strings.Cut(text, ":")
	if strings.EqualFold(scheme, "jdbc") {
		scheme, rest, _ = strings.Cut(rest, ":")
	}
	return strings.TrimSuffix(strings.ToLower(scheme), "+srv"), rest
}

// judge returns what is wrong with a URL and the properties beside it.
func (p policy) judge(v vendor, url string, properties map[string]string) (problems config.Problems) {
	if reason := p.refusal(v, url); reason != "" {
		problems.Errorf(jdbcurl.Key, "%s", reason)
	}
	const why = "is refused, since it could make the driver load code, open files or change the database; if it is harmless, add it to the worker's " + propertiesKey
	for _, name := range propertyNames(url) {
		// The name is shown only in part, since it may be the piece of a password.
		if part := p.danger(v, name); part != "" {
			problems.Errorf(jdbcurl.Key, "a property with %s in its name %s", part, why)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if p.danger(v, name) != "" {
			problems.Errorf("connection."+name, "%s", why)
		}
	}
	if v.runsValues {
		problems = append(problems, judgeValues(url, properties)...)
	}
	return problems
}

var plainValue = regexp.MustCompile(`^[\pL\d_ ,.:/+"-]*$`)

// judgeValues refuses the values that could carry SQL. The URL's properties each follow a semicolon.
func judgeValues(url string, properties map[string]string) (problems config.Problems) {
	isSafe := func(name, value string) bool {
		return strings.EqualFold(name, "user") || strings.EqualFold(name, "password") || plainValue.MatchString(value)
	}
	const why = "contains more than words and numbers, which this driver would run as SQL"
	for _, pair := range strings.Split(url, ";")[1:] {
		if name, value, _ := strings.Cut(pair, "="); !isSafe(name, value) {
			problems.Errorf(jdbcurl.Key, "has a value that %s", why)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if !isSafe(name, properties[name]) {
			problems.Errorf("connection."+name, "%s", why)
		}
	}
	return problems
}

func (p policy) refusal(v vendor, url string) string {
	scheme, rest := cutScheme(url)
	listed := false
	for _, entry := range p.allowed {
		allowed, beginning := cutScheme(entry)
		switch {
		case allowed != scheme:
		case beginning == "":
			listed = true
		case strings.HasPrefix(rest, beginning) && !strings.Contains(rest, ".."):
			return ""
		}
	}
	switch {
	case !listed:
		return "does not begin with any of the prefixes that the worker's " + allowKey + " lists for jdbc:" + scheme + ":"
	case indirect.MatchString(url), v.remote != nil && !v.remote.MatchString(url):
		return "does not lead straight to a server of " + v.name + ", and could make the driver open files on the worker or fetch settings from elsewhere; " +
			"name the server, or add the URL's beginning, without jdbc:, to the worker's " + allowKey
	}
	return ""
}

// danger returns the part of a property's name for which it is refused, or "".
func (p policy) danger(v vendor, name string) string {
	// Drivers ignore case by raising it, which also turns a dotless i into an I.
	name = strings.ToUpper(strings.TrimSpace(name))
	is := func(other string) bool { return strings.ToUpper(other) == name }
	switch {
	case slices.ContainsFunc(p.trusted, is):
		return ""
	case slices.ContainsFunc(v.dangerous, is):
		return name
	}
	return dangerousName.FindString(name)
}
