package jdbcurl

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
)

// Split returns the URL, which was parsed from text, in a form that is fit to show, and the user and the secrets
// that it has taken out, by their names in keys. Unknown properties go too: they have no effect, and may be
// a misspelt password or the rest of one.
func (u URL) Split(text string, keys config.Keys) (public string, private map[string]string) {
	private = map[string]string{}
	var kept []string
	for _, p := range u.properties {
		i := slices.IndexFunc(keys, func(k config.Key) bool { return strings.EqualFold(k.Name, p.name) })
		switch {
		case i < 0:
		case keys[i].Name == "user", keys[i].Type == config.Password:
			private[keys[i].Name] = p.value
		default:
			kept = append(kept, p.name+"="+u.encode(p.value))
		}
	}
	public = strings.TrimSpace(text)
	if len(kept) == len(u.properties) {
		return public, private
	}
	public, _, _ = strings.Cut(public, "?")
	if len(u.Hosts) > 0 {
		public = u.location()
	}
	if len(kept) > 0 {
		public += "?" + strings.Join(kept, "&")
	}
	return public, private
}

// location writes the servers and the database anew, since credentials may stand among them.
func (u URL) location() string {
	start := "jdbc:" + u.Subprotocol + ":"
	if u.Mode != "" {
		start += u.Mode + ":"
	}
	hosts := make([]string, len(u.Hosts))
	for i, h := range u.Hosts {
		hosts[i] = h.String()
	}
	return start + "//" + strings.Join(hosts, ",") + "/" + u.encode(u.Database)
}

func (u URL) encode(text string) string {
	if u.Verbatim {
		return text
	}
	return url.QueryEscape(text)
}
