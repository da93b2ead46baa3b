package settings

import "github.com/tidemark/tidemark/connector/jdbc/internal/conceal"

func (p *parser) columnLists() {
	lists := &p.c.Lists
	// Where a column is on several lists, the one that shows least of it comes first.
	for _, list := range []conceal.Rule{
		{Setting: "column.exclude.list", Treatment: conceal.Excluded},
		{Setting: "column.mask.list", Treatment: conceal.Masked},
		{Setting: "column.hash.list", Treatment: conceal.Hashed},
	} {
		for _, pattern := range p.patterns(list.Setting) {
			list.Pattern = pattern
			lists.Rules = append(lists.Rules, list)
		}
	}
	switch hashes, salted := p.Has("column.hash.list"), p.Has("column.hash.salt"); {
	case hashes && salted:
		lists.Salt = p.String("column.hash.salt")
	case hashes:
		p.Errorf("column.hash.salt", "is required with column.hash.list, because without it anyone can find a hashed value by hashing guesses")
	case salted:
		p.Warnf("column.hash.salt", "has no effect without column.hash.list")
	}
}
