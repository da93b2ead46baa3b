package emit

import "slices"

// keptOut remembers which columns the transforms mask or leave out. They know a column by its name and pass
// over a name that none has, so renaming it would publish its values. It is stored.
type keptOut struct {
	Columns []declared `json:"columns"`
	// Hidden may also name columns that have gone, until one appears that could be their successor.
	Hidden []string `json:"hidden"`
}

func (k keptOut) index(name string) int {
	return slices.IndexFunc(k.Columns, func(c declared) bool { return c.Name == name })
}

func (k keptOut) has(name string) bool { return k.index(name) >= 0 }

// heirs returns the present columns that a former one may have been renamed to. A renamed column keeps its
// type and its place, but may take the name of another. With strict set, even a neighbour counts: dropping
// that one and taking its name looks just like being dropped.
func (k keptOut) heirs(name string, now keptOut, strict bool) (heirs []string) {
	gone, place := !now.has(name), k.index(name)
	// A new name in its very place is the plain explanation.
	replaced := place >= 0 && place < len(now.Columns) && !k.has(now.Columns[place].Name) && now.Columns[place].Type == k.Columns[place].Type
	survivors := slices.DeleteFunc(slices.Clone(k.Columns), func(c declared) bool { return !now.has(c.Name) })
	for i, c := range now.Columns {
		sameType := place >= 0 && k.Columns[place].Type == c.Type
		was := k.index(c.Name)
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
