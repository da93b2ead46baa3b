package emit

import "slices"

// lineup is a table's columns at some time, in their order.
type lineup []declared

func (l lineup) index(name string) int {
	return slices.IndexFunc(l, func(c declared) bool { return c.Name == name })
}

func (l lineup) has(name string) bool { return l.index(name) >= 0 }

// heirs returns the present columns that a former one may have been renamed to. A renamed column keeps its
// type and its place, but may take the name of another. With strict set, even a neighbour counts: dropping
// that one and taking its name looks just like being dropped.
func (l lineup) heirs(name string, now lineup, strict bool) (heirs []string) {
	gone, place := !now.has(name), l.index(name)
	// A new name in its very place is the plain explanation.
	replaced := place >= 0 && place < len(now) && !l.has(now[place].Name) && now[place].Type == l[place].Type
	survivors := slices.DeleteFunc(slices.Clone(l), func(c declared) bool { return !now.has(c.Name) })
	for i, c := range now {
		sameType := place >= 0 && l[place].Type == c.Type
		was := l.index(c.Name)
		if was < 0 {
			if gone || sameType && i == place {
				heirs = append(heirs, c.Name)
			}
			continue
		}
		moved := survivors[0].Name != c.Name
		survivors = survivors[1:]
		neighbour := gone && strict && !replaced && (was == place-1 || was == place+1)
		if sameType && (moved || neighbour) {
			heirs = append(heirs, c.Name)
		}
	}
	return heirs
}
