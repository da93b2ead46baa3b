package jdbcurl

// Pairs returns the URL's properties as name=value, in order.
func (u URL) Pairs() (pairs []string) {
	for _, p := range u.properties {
		pairs = append(pairs, p.name+"="+p.value)
	}
	return pairs
}
