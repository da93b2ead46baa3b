package digest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/setup"
)

// ErrDropped means that the transforms let none of a table's rows through. It wraps ErrNoKey.
var ErrDropped = fmt.Errorf("%w: the transforms drop all of them", ErrNoKey)

// NewPlan plans for the rows of a table. sample is a batch of its source, with or without rows, and
// keyColumns name the fields of sample.Value that identify a row. It asks no server. The error wraps
// ErrNoKey if neither the key nor the value of a record keeps those columns.
func NewPlan(_ context.Context, c *setup.Connector, sample connector.Batch, keyColumns []string) (*Plan, error) {
	if sample.Value == nil || len(keyColumns) == 0 {
		return nil, fmt.Errorf("%w: the table has no key; name its columns in late.key", ErrNoKey)
	}
	columns := make([]int, len(keyColumns))
	for i, name := range keyColumns {
		if columns[i] = sample.Value.Schema().FieldIndex(name); columns[i] < 0 {
			return nil, fmt.Errorf("%w: key column %s has a type that is left out of records; set types=complete", ErrNoKey, name)
		}
	}
	return newPlan(c, sample, keyColumns, columns)
}

// NewContentPlan is NewPlan for a table without a key. Records with the same content have the same identity.
func NewContentPlan(c *setup.Connector, sample connector.Batch) (*Plan, error) {
	return newPlan(c, sample, nil, nil)
}

func newPlan(c *setup.Connector, sample connector.Batch, keyColumns []string, columns []int) (*Plan, error) {
	settings, err := c.Settings()
	if err != nil {
		return nil, err
	}
	chain, problems := c.NewChain()
	if chain == nil {
		return nil, problems.Err()
	}
	e := newExperiment(chain, sample, settings)
	t, err := e.trace()
	if err != nil {
		return nil, err
	}
	if err := t.checkTopic(); err != nil {
		return nil, err
	}
	p := &Plan{Topic: t.topic, chain: chain, experiment: e, example: e.row(-1, 0), columns: columns, byContent: len(columns) == 0}
	inKey, inValue := t.key.carriers(columns), t.value.carriers(columns)
	if inKey == nil && inValue == nil && !p.byContent {
		return nil, fmt.Errorf("%w: %s the key (%s) in neither the record's key nor its value; set message.key to keep it in the key",
			ErrNoKey, culprit(c, settings, sample, columns), strings.Join(keyColumns, ", "))
	}
	p.Keyed = inKey != nil && !t.key.dependsBeyond(columns)
	if inKey != nil && (p.Keyed || inValue == nil) {
		if p.key, err = newPart(c, converter.Key, t.key.schema); err != nil {
			return nil, err
		}
		p.key.capture(inKey)
		// The value stands in for a missing key only if it spells the columns the same.
		if !slices.EqualFunc(inKey, inValue, func(k, v int) bool { return slices.Equal(t.key.leaves[k].texts, t.value.leaves[v].texts) }) {
			inValue = nil
		}
	}
	if t.value.schema == nil {
		return p, nil
	}
	if p.value, err = newPart(c, converter.Value, t.value.schema); err != nil {
		return nil, err
	}
	p.value.capture(inValue)
	for i, n := range p.value.root.leaves() {
		if n.ignored = t.value.leaves[i].fromTopic; !n.ignored {
			p.Fields = append(p.Fields, n.path)
		}
	}
	p.coverExcluded(t.value, sample.Value.Schema())
	slices.Sort(p.Fields)
	return p, nil
}

// ErrScattered means that a table's rows have no one topic.
var ErrScattered = errors.New("sweeps, deletions, change formats, markers, capture=log and audits need all of a table's rows in one topic")

func (t trace) checkTopic() error {
	if t.router == "" {
		return nil
	}
	return fmt.Errorf("the transforms choose each row's topic by column %s, and %w", t.router, ErrScattered)
}

// CheckTopic fails if the transforms give the rows of a sample different topics.
func CheckTopic(c *setup.Connector, sample connector.Batch) error {
	settings, err := c.Settings()
	chain, _ := c.NewChain()
	if err != nil || chain == nil || sample.Value == nil || sample.Value.Schema().Type != connector.Struct {
		return err
	}
	t, _ := newExperiment(chain, sample, settings).vary() // A row that fails shows no router.
	return t.checkTopic()
}

// coverExcluded has fingerprints cover the columns that the transforms leave out of the value. Unlike a
// column that is dropped, such a one makes the records that still have it differ from their rows.
func (p *Plan) coverExcluded(value side, rows *connector.Schema) {
	if p.value.format == stringFormat {
		return // There, a field that is not known becomes part of the one before it.
	}
	for column, f := range rows.Fields {
		if !value.shows(column) {
			p.Fields = append(p.Fields, p.value.root.addToStructs(f)...)
		}
	}
}

// capture makes some leaves, given by position, the identity.
func (p *part) capture(positions []int) {
	leaves := p.root.leaves()
	for slot, at := range positions {
		leaves[at].slot = slot
	}
	p.captured = make([]value, len(positions))
}

// culprit names the transform after which the key is first gone.
func culprit(c *setup.Connector, settings map[string]string, sample connector.Batch, columns []int) string {
	aliases := strings.Split(settings["transforms"], ",")
	for n := range aliases {
		chain, _ := c.NewPartialChain(aliases[:n+1])
		if chain == nil {
			break
		}
		t, err := newExperiment(chain, sample, settings).trace()
		if errors.Is(err, ErrDropped) || err == nil && t.key.carriers(columns) == nil && t.value.carriers(columns) == nil {
			return fmt.Sprintf("transform %q leaves", strings.TrimSpace(aliases[n]))
		}
	}
	return "the transforms leave"
}
