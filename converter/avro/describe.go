package avro

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/registry/registryclient"
)

// Describe implements converter.Describer.
func (c *avroConverter) Describe(schema *connector.Schema) (string, error) {
	return c.style.text(schema)
}

// Rehearse implements converter.Describer.
func (c *avroConverter) Rehearse(ctx context.Context, topic string, schema *connector.Schema) (converter.Encoder, error) {
	if c.choice.mode == byID || c.choice.mode == latest {
		return c.Plan(ctx, topic, schema)
	}
	if _, err := c.style.text(schema); err != nil {
		return nil, err
	}
	return newEncoder(-1, derivedStep(schema, self, ""), schema.Type == connector.Bytes && !schema.Optional), nil
}

// Compare implements converter.Describer.
func (c *avroConverter) Compare(ctx context.Context, topic string, schema *connector.Schema) (finding string, changes bool, err error) {
	subject, err := c.subject(ctx, topic, schema)
	if err != nil {
		return "", false, err
	}
	if c.choice.mode == byID || c.choice.mode == latest {
		_, err = c.planChosen(ctx, subject, schema)
		finding = "fits the schema that was chosen to write with"
	} else {
		finding, changes, err = c.compareDerived(ctx, subject, schema)
	}
	if err != nil {
		return "", false, fmt.Errorf("subject %q: %w", subject, err)
	}
	return fmt.Sprintf("subject %q: %s", subject, finding), changes, nil
}

func (c *avroConverter) compareDerived(ctx context.Context, subject string, schema *connector.Schema) (finding string, changes bool, err error) {
	text, err := c.style.text(schema)
	if err != nil {
		return "", false, err
	}
	found, err := c.registry.LookUp(ctx, subject, text, c.normalize)
	known := err == nil
	if !known && (c.choice.mode == lookUp || !registryclient.IsMissing(err)) {
		return "", false, c.explain(ctx, subject, text, err)
	}
	newest, err := c.registry.Latest(ctx, subject, nil)
	switch {
	case registryclient.IsMissing(err):
		return "is new, and would be registered", false, nil
	case err != nil:
		return "", false, err
	case known && found.ID == newest.ID:
		return fmt.Sprintf("the same as the latest, version %d", newest.Version), false, checkRules(found)
	case known:
		return fmt.Sprintf("goes back to version %d%s", found.Version, c.changes(ctx, subject, text)), true, checkRules(found)
	}
	ok, err := c.registry.Compatible(ctx, subject, text)
	if err == nil && !ok {
		err = fmt.Errorf(incompatible+"; "+incompatibleRemedy, c.changes(ctx, subject, text))
	}
	return "would get a new version" + c.changes(ctx, subject, text), true, err
}
