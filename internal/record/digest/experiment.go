package digest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/datepattern"
	"github.com/tidemark/tidemark/internal/java/javatext"
	"github.com/tidemark/tidemark/internal/outlet/changes"
	"github.com/tidemark/tidemark/internal/record/decimal"
	"github.com/tidemark/tidemark/transform"
)

// variants is how many values of each column are tried. Three show up a cast to boolean.
const variants = 3

// experiment finds out where the transforms put each column, by changing one at a time in a made-up row.
// So it holds for any transform, and gives the same for an empty table as for a full one.
type experiment struct {
	chain     *transform.Chain
	topic     string
	key, rows *connector.Schema
	// texts holds the variants of each column, for one that is text.
	texts [][variants]string
}

func newExperiment(chain *transform.Chain, sample connector.Batch, settings map[string]string) *experiment {
	e := &experiment{chain: chain, topic: sample.Topic, rows: sample.Value.Schema()}
	if sample.Key != nil {
		e.key = sample.Key.Schema()
	}
	candidates := [][variants]string{{"0", "1", "2"}}
	for range e.rows.Fields {
		e.texts = append(e.texts, candidates[0])
	}
	if batch := e.row(-1, 0); chain.Apply(&batch) == nil {
		return e
	}
	// Some transform parses a text column as a time, by a pattern in its settings.
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !strings.HasPrefix(key, "transforms.") || !strings.HasSuffix(key, ".format") {
			continue
		}
		if pattern, err := datepattern.Compile(strings.TrimSpace(settings[key])); err == nil {
			var texts [variants]string
			for i := range texts {
				texts[i] = string(pattern.Append(nil, moment(i).UnixMilli()))
			}
			candidates = append(candidates, texts)
		}
	}
	for column, f := range e.rows.Fields {
		if f.Schema.Type == connector.String {
			e.texts[column] = candidates[max(0, slices.IndexFunc(candidates, func(texts [variants]string) bool { return e.accepts(column, texts[0]) }))]
		}
	}
	return e
}

// accepts tries a text in one column, with the other text columns null so that they cannot be at fault.
func (e *experiment) accepts(column int, text string) bool {
	lax := *e.rows
	lax.Fields = slices.Clone(lax.Fields)
	for i, f := range lax.Fields {
		optional := *f.Schema
		optional.Optional = true
		lax.Fields[i].Schema = &optional
	}
	values := connector.NewVector(&lax)
	for i, f := range lax.Fields {
		if f.Schema.Type == connector.String && i != column {
			values.Field(i).AppendNull()
		} else {
			invent(values.Field(i), 0, text)
		}
	}
	values.EndRow()
	batch := e.batch(values)
	return e.chain.Apply(&batch) == nil
}

// row returns a batch of one row, in which all columns but one have their first variant.
func (e *experiment) row(column, variant int) connector.Batch {
	values := connector.NewVector(e.rows)
	for i := range e.rows.Fields {
		if i == column {
			invent(values.Field(i), variant, e.texts[i][variant])
		} else {
			invent(values.Field(i), 0, e.texts[i][0])
		}
	}
	values.EndRow()
	return e.batch(values)
}

func (e *experiment) batch(values *connector.Vector) connector.Batch {
	return connector.Batch{Topic: e.topic, Len: values.Len(), Key: changes.KeyOf(e.key, values), Value: values}
}

// moment returns times that differ in every field.
func moment(variant int) time.Time {
	return time.Date(2001+variant, time.Month(1+variant), 1+variant, 1+variant, 1+variant, 1+variant, 0, time.UTC)
}

func invent(v *connector.Vector, variant int, text string) {
	s := v.Schema()
	switch u := unitOf(s.Name); {
	case s.Type == connector.Struct:
		for i := range s.Fields {
			invent(v.Field(i), variant, text)
		}
		v.EndRow()
	case s.Type == connector.Array:
		invent(v.Items(), variant, text)
		v.EndRow()
	case s.Name == connector.DecimalName:
		unscaled, err := decimal.AppendUnscaled(nil, []byte(strconv.Itoa(variant)), s.Scale())
		if err != nil { // The scale is negative.
			unscaled = decimal.AppendInt(nil, int64(variant))
		}
		v.AppendBytes(unscaled)
	case s.Type == connector.String || s.Type == connector.Bytes:
		v.AppendBytes([]byte(text))
	case s.Type == connector.Boolean:
		v.AppendBool(variant > 0)
	case s.Type == connector.Float32 || s.Type == connector.Float64:
		v.AppendFloat(float64(variant))
	case u.kind == instant:
		v.AppendInt(moment(variant).UnixMicro() / u.micros)
	case u.kind == clock:
		v.AppendInt(moment(variant).UnixMicro() % microsPerDay / u.micros)
	default:
		// Large steps, in case it counts nanoseconds that become a date. They wrap in a narrower type.
		v.AppendInt(int64(variant) * map[bool]int64{true: 1e15 + 1, false: 1}[s.Type == connector.Int64])
	}
}

// trace is what an experiment found.
type trace struct {
	topic string
	// router names a column that decides the topic, if there is one.
	router     string
	key, value side
}

// side is the key or the value of records. Its schema is nil if they have none.
type side struct {
	schema *connector.Schema
	leaves []origin
}

// origin says what a leaf is made of.
type origin struct {
	// columns are those that change it, and kept those of them whose values it keeps apart.
	columns, kept []int
	// texts holds how an identity would spell it, for the variants of those columns.
	texts []string
	// base is its text for the row of first variants.
	base string
	// fromTopic is set if it holds the topic's name, which differs for a late row that is routed. A column
	// that is masked for one of the two topics differs too, and is no such leaf.
	fromTopic bool
}

// trace finds what records are made of.
func (e *experiment) trace() (trace, error) {
	t, err := e.vary()
	if err != nil {
		return t, err
	}
	late, err := e.onTopic(e.topic + ".late").vary()
	if err != nil || len(late.value.leaves) != len(t.value.leaves) {
		return t, nil //nolint:nilerr // Late rows that fail, or have another shape, show nothing.
	}
	for at, there := range late.value.leaves {
		here := &t.value.leaves[at]
		constant := len(here.columns) == 0 && len(there.columns) == 0
		here.fromTopic = constant && here.base != there.base
	}
	return t, nil
}

func (e *experiment) onTopic(topic string) *experiment {
	moved := *e
	moved.topic = topic
	return &moved
}

// vary changes each column in turn, and notes the leaves that follow it.
func (e *experiment) vary() (t trace, err error) {
	base := e.row(-1, 0)
	if err := e.chain.Apply(&base); err != nil {
		return t, fmt.Errorf("a made-up row fails: %w", err)
	}
	if base.Len == 0 {
		return t, ErrDropped
	}
	t.topic = base.Topic
	sides := [2]*side{&t.key, &t.value}
	before := [2][]string{spell(base.Key), spell(base.Value)}
	for i, v := range [2]*connector.Vector{base.Key, base.Value} {
		if v == nil {
			continue
		}
		sides[i].schema = v.Schema()
		for _, text := range before[i] {
			sides[i].leaves = append(sides[i].leaves, origin{base: text})
		}
	}
	// A row that fails, or comes out in another shape, shows nothing.
	try := func(column, variant int) [2][]string {
		batch := e.row(column, variant)
		if e.chain.Apply(&batch) != nil {
			return before
		}
		if batch.Len > 0 && batch.Topic != t.topic {
			t.router = e.rows.Fields[column].Name
		}
		after := [2][]string{spell(batch.Key), spell(batch.Value)}
		if len(after[0]) != len(before[0]) || len(after[1]) != len(before[1]) {
			return before
		}
		return after
	}
	for column, f := range e.rows.Fields {
		second, third := try(column, 1), try(column, 2)
		for i, s := range sides {
			for at := range s.leaves {
				o, a, b, c := &s.leaves[at], before[i][at], second[i][at], third[i][at]
				if a != b || a != c {
					o.columns, o.texts = append(o.columns, column), append(o.texts, a, b, c)
				}
				if a != b && a != c && (b != c || f.Schema.Type == connector.Boolean) {
					o.kept = append(o.kept, column)
				}
			}
		}
	}
	return t, nil
}

// spell returns the text of each leaf of a vector's first row.
func spell(v *connector.Vector) (texts []string) {
	if v == nil {
		return nil
	}
	var leaf value
	switch s := v.Schema(); {
	case s.Type == connector.Struct:
		for i := range s.Fields {
			texts = append(texts, spell(v.Field(i))...)
		}
		return texts
	case v.IsNull(0):
	case s.Name == connector.DecimalName:
		leaf = new(scratch).ofDecimal(v.Bytes(0), s.Scale())
	case s.Type == connector.Bytes:
		leaf = value{kind: blob, b: v.Bytes(0)}
	case s.Type == connector.Float32 || s.Type == connector.Float64:
		leaf = ofFloat(v.Float(0))
	case connector.Int8 <= s.Type && s.Type <= connector.Int64:
		leaf = unitOf(s.Name).of(v.Int(0))
	default:
		leaf = value{kind: text, b: javatext.AppendValue(nil, v, 0)}
	}
	return []string{string(leaf.appendText(nil))}
}

// carriers returns the leaves that keep some columns and depend on no others, or nil if one is not kept.
func (s side) carriers(columns []int) (positions []int) {
	for _, column := range columns {
		at := slices.IndexFunc(s.leaves, func(o origin) bool { return slices.Contains(o.kept, column) && !o.dependsBeyond(columns) })
		if at < 0 {
			return nil
		}
		if !slices.Contains(positions, at) {
			positions = append(positions, at)
		}
	}
	return positions
}

// shows reports whether any leaf changes with a column.
func (s side) shows(column int) bool {
	return slices.ContainsFunc(s.leaves, func(o origin) bool { return slices.Contains(o.columns, column) })
}

func (s side) dependsBeyond(columns []int) bool {
	return slices.ContainsFunc(s.leaves, func(o origin) bool { return o.dependsBeyond(columns) })
}

func (o origin) dependsBeyond(columns []int) bool {
	return slices.ContainsFunc(o.columns, func(c int) bool { return !slices.Contains(columns, c) })
}
