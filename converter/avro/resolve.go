package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/nearest"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
)

// resolver plans the writing of values with a schema that the user chose. The names of records do
// not count, since that of a query's result is arbitrary.
type resolver struct {
	style  style
	choice choice
}

func (r resolver) step(s *connector.Schema, t *avroschema.Type, field int, path string) (step, error) {
	branch := none
	var st step
	var err error
	if t.Kind == avroschema.Union {
		st, branch, err = r.branch(s, t, path)
	} else {
		st, err = r.value(s, t, path)
	}
	// At the top, null makes a null key or value, whatever the schema.
	if err == nil && s.Optional && t.NullBranch() == none && r.choice.strict && path != "" {
		err = fmt.Errorf("%s is optional, but the schema has %s; make it optional in the schema, or set %s=false to fail only on a null",
			describe(path), t, r.choice.strictKey)
	}
	st.field, st.branch, st.nullBranch, st.path = field, int64(branch), int64(t.NullBranch()), path
	return st, err
}

// branch picks the branch of a union that suits best: the same type before one that it promotes to.
func (r resolver) branch(s *connector.Schema, union *avroschema.Type, path string) (step, int, error) {
	distance := func(t *avroschema.Type) int {
		switch {
		case t.Kind != kindOf(s.Type):
			// These lose more and more of a value.
			return 3 + slices.Index([]avroschema.Kind{avroschema.Long, avroschema.Double, avroschema.Float, avroschema.Int, avroschema.Bytes}, t.Kind)
		case t.Kind == avroschema.Record && simpleName(t.Name) != simpleName(r.style.recordName(s.Name, 1)), t.Logical != logicalType(s):
			return 1
		}
		return 0
	}
	candidates := slices.DeleteFunc(slices.Clone(union.Branches), func(t *avroschema.Type) bool { return t.Kind == avroschema.Null })
	slices.SortStableFunc(candidates, func(a, b *avroschema.Type) int { return cmp.Compare(distance(a), distance(b)) })
	failure := mismatch(s, union, path)
	for i, t := range candidates {
		st, err := r.value(s, t, path)
		if err == nil {
			return st, slices.Index(union.Branches, t), nil
		}
		if i == 0 && (len(candidates) == 1 || t.Kind == kindOf(s.Type)) {
			failure = err
		}
	}
	return step{}, none, failure
}

func mismatch(s *connector.Schema, t *avroschema.Type, path string) error {
	return fmt.Errorf("%s is %s, which cannot be written as %s; change the schema, or convert it with a transform such as Cast",
		describe(path), cmp.Or(logicalType(s), string(kindOf(s.Type))), t)
}

func (r resolver) value(s *connector.Schema, t *avroschema.Type, path string) (step, error) {
	switch kind := kindOf(s.Type); {
	case kind == avroschema.Record && t.Kind == kind:
		steps, err := r.fields(s, t, path)
		return step{op: opRecord, steps: steps}, err
	case kind == avroschema.Array && t.Kind == kind:
		item, err := r.step(s.Items, t.Items, self, path+"[]")
		return step{op: opArray, steps: []step{item}}, err
	case kind == avroschema.Long && t.Kind == avroschema.Int && r.choice.strict:
		return step{}, fmt.Errorf("%s is long, but the schema has %s; widen it in the schema, or set %s=false to fail only on a value that does not fit",
			describe(path), t, r.choice.strictKey)
	case unchanged(s, t):
		return derivedStep(s, self, path), nil
	}
	if convert := conversionTo(s, t); convert != nil {
		return step{op: opConvert, convert: convert}, nil
	}
	return step{}, mismatch(s, t, path)
}

// fields reports every field that has a problem.
func (r resolver) fields(s *connector.Schema, t *avroschema.Type, path string) ([]step, error) {
	columns := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		columns[i] = r.style.name(f.Name)
	}
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	placed := make([]bool, len(columns))
	steps := make([]step, len(t.Fields))
	var problems []string
	for i, f := range t.Fields {
		at := slices.Index(columns, f.Name)
		if at < 0 {
			at = slices.IndexFunc(columns, func(c string) bool { return slices.Contains(f.Aliases, c) && !slices.Contains(names, c) })
		}
		var err error
		if at >= 0 {
			placed[at] = true
			steps[i], err = r.step(s.Fields[at].Schema, f.Type, at, join(path, s.Fields[at].Name))
		} else {
			steps[i], err = r.unfilled(f, join(path, f.Name), columns)
		}
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	for i, f := range s.Fields {
		if !placed[i] && r.choice.strict {
			problems = append(problems, fmt.Sprintf("%s has no place in the schema; add it there, drop it with the ReplaceField transform, or set %s=false to leave it out%s",
				describe(join(path, f.Name)), r.choice.strictKey, placeHint(columns[i], names)))
		}
	}
	if len(problems) > 0 {
		return nil, errors.New(strings.Join(problems, "\n"))
	}
	return steps, nil
}

func placeHint(column string, names []string) string {
	if !avroschema.ValidName(column) {
		return "; its name is not valid in Avro, so see scrub.invalid.names"
	}
	return nearest.Hint(column, names)
}

// unfilled plans a field of the schema that no column has the name of.
func (r resolver) unfilled(f avroschema.Field, path string, columns []string) (step, error) {
	value := f.Default
	if value == "" && !r.choice.strict && f.Type.NullBranch() != none {
		value = "null"
	}
	if value == "" {
		return step{}, fmt.Errorf("the schema's %s has no default, and no column has that name; add a default or such a column%s", describe(path), nearest.Hint(f.Name, columns))
	}
	constant, ok := appendDefault(nil, f.Type, []byte(value), 0)
	if !ok {
		return step{}, fmt.Errorf("the default of the schema's %s is not a valid %s; correct it", describe(path), f.Type)
	}
	return step{op: opConstant, field: self, branch: none, nullBranch: none, constant: constant}, nil
}
