package settings

import (
	"fmt"
	"regexp"
	"slices"
)

// Java is what the Java connector would make of the settings, as sentences for the user.
type Java struct {
	// Lacks says what it cannot do, and Differences what it takes in another sense.
	Lacks, Differences []string
}

// prefixedOffset matches the zones that Java 17 takes for GMT.
var prefixedOffset = regexp.MustCompile(`^UTC?([+-].*[1-9].*)$`)

func (p *parser) java() {
	c, j := p.c, &p.c.Java
	if m := prefixedOffset.FindStringSubmatch(p.String("db.timezone")); m != nil {
		text := fmt.Sprintf("Java 17 reads %s as UTC, and Tidemark applies the offset; write UTC or GMT%s, whichever is meant", m[0], m[1])
		p.Warnf("db.timezone", "%s", text)
		j.Differences = append(j.Differences, "db.timezone: "+text)
	}
	lacks := func(is bool, text string) {
		if is {
			j.Lacks = append(j.Lacks, text)
		}
	}
	lacks(c.Auto, "mode: Java has no mode auto")
	lacks(c.Lists.Given(), "Java ignores the column lists, and would send those columns as they are")
	lacks(!c.Query.Given() && !slices.ContainsFunc(listKeys, p.Has), "Java needs a list of tables, or a query")
	lacks(c.Query.Given() && !c.Query.Text.StartsWith("SELECT"), c.Query.Setting+": Java takes only a query that starts with SELECT")
}
