package avro

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/registry/avroschema"
	"github.com/tidemark/tidemark/internal/registry/registryclient"
)

const (
	codeNotPermitted = 42205

	incompatible       = "the schema is incompatible with the registered ones%s"
	incompatibleRemedy = "undo or cast the change, relax the subject's compatibility level, or write to a new topic"
)

type avroConverter struct {
	registry *registryclient.Client
	part     converter.Part
	// fallback and cluster belong to the strategy byAssociation.
	strategy, fallback, cluster string
	normalize                   bool
	style                       style
	choice                      choice

	associations cache[string, []string]
	ids          cache[subjectSchema, int]
	targets      cache[string, target]
}

type subjectSchema struct{ subject, text string }

// target is a schema that the user chose to write with.
type target struct {
	id      int
	root    *avroschema.Type
	expires time.Time
}

func (c *avroConverter) Plan(ctx context.Context, topic string, schema *connector.Schema) (converter.Encoder, error) {
	subject, err := c.subject(ctx, topic, schema)
	if err != nil {
		return nil, markPassing(err)
	}
	plan := c.planDerived
	if c.choice.mode == byID || c.choice.mode == latest {
		plan = c.planChosen
	}
	encoder, err := plan(ctx, subject, schema)
	if err != nil {
		return nil, markPassing(fmt.Errorf("subject %q: %w", subject, err))
	}
	return encoder, nil
}

func (c *avroConverter) planDerived(ctx context.Context, subject string, schema *connector.Schema) (converter.Encoder, error) {
	text, err := c.style.text(schema)
	if err != nil {
		return nil, err
	}
	id, err := c.ids.get(subjectSchema{subject, text}, func() (int, error) {
		find := c.register
		if c.choice.mode == lookUp {
			find = c.registry.LookUp
		}
		found, err := find(ctx, subject, text, c.normalize)
		if err != nil {
			return 0, c.explain(ctx, subject, text, err)
		}
		return found.ID, checkRules(found)
	})
	if err != nil {
		return nil, err
	}
	return newEncoder(id, derivedStep(schema, self, ""), schema.Type == connector.Bytes && !schema.Optional), nil
}

// explain adds the cause and the remedy to the failure of registering or looking up a schema.
func (c *avroConverter) explain(ctx context.Context, subject, text string, err error) error {
	refusal, ok := errors.AsType[*registryclient.Refusal](err)
	switch {
	case !ok || connector.IsRetriable(err):
		return err
	case refusal.Status == http.StatusConflict:
		return fmt.Errorf(incompatible+": %w; "+incompatibleRemedy, c.changes(ctx, subject, text), err)
	case c.choice.mode == lookUp && registryclient.IsMissing(err):
		return fmt.Errorf("the schema is not registered%s, and auto.register.schemas is false; "+
			"set use.latest.version=true, or register exactly this: %s", c.changes(ctx, subject, text), text)
	case refusal.Code == codeNotPermitted:
		return fmt.Errorf("%w; make the subject writable, or register the schema and set auto.register.schemas=false", err)
	case refusal.Status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w; correct what the registry objects to, with a transform if need be; the cause is in the subject's name or in this schema: %s", err, text)
	}
	return err
}

// changes returns a clause on how text differs from the latest version, or "" if that is unknown.
func (c *avroConverter) changes(ctx context.Context, subject, text string) string {
	found, err := c.registry.Latest(ctx, subject, nil)
	if err != nil {
		return ""
	}
	was, errWas := avroschema.Parse(found.Text, found.References...)
	now, errNow := avroschema.Parse(text)
	if errWas != nil || errNow != nil {
		return ""
	}
	differences := avroschema.Differences(was.Root, now.Root)
	if len(differences) == 0 {
		differences = []string{"only properties, defaults or the order of fields differ"}
	}
	return fmt.Sprintf(" (compared with version %d, %s)", found.Version, strings.Join(differences, "; "))
}

func checkRules(found registryclient.Schema) error {
	if len(found.Rules) > 0 {
		return fmt.Errorf("schema %d has the rules %q, which Tidemark cannot run; remove or disable them, or use another subject", found.ID, found.Rules)
	}
	return nil
}

func (c *avroConverter) planChosen(ctx context.Context, subject string, schema *connector.Schema) (converter.Encoder, error) {
	for {
		fresh := false
		t, err := c.targets.get(subject, func() (target, error) {
			fresh = true
			return c.fetchTarget(ctx, subject)
		})
		if err != nil {
			return nil, err
		}
		root, err := resolver{c.style, c.choice}.step(schema, t.root, self, "")
		switch {
		case !fresh && (err != nil || expired(t.expires)):
			// A table's new column may have come with a new version.
			c.targets.forget(subject)
		case err != nil:
			return nil, fmt.Errorf("cannot write with schema %d: %w", t.id, err)
		case t.expires.IsZero():
			return newEncoder(t.id, root, t.root.Kind == avroschema.Bytes), nil
		default:
			return expiringEncoder{newEncoder(t.id, root, t.root.Kind == avroschema.Bytes), t.expires}, nil
		}
	}
}

func (c *avroConverter) fetchTarget(ctx context.Context, subject string) (target, error) {
	var found registryclient.Schema
	var err error
	remedy := "check use.schema.id"
	if c.choice.mode == byID {
		found, err = c.registry.ByID(ctx, subject, c.choice.id)
	} else {
		found, err = c.registry.Latest(ctx, subject, c.choice.metadata)
		remedy = "register a schema to write with, or set auto.register.schemas=true"
	}
	switch {
	case registryclient.IsMissing(err):
		return target{}, fmt.Errorf("%w; %s", err, remedy)
	case err != nil:
		return target{}, err
	case found.Format != "":
		return target{}, fmt.Errorf("schema %d is %s and not Avro; %s", found.ID, found.Format, remedy)
	}
	parsed, err := avroschema.Parse(found.Text, found.References...)
	if err != nil {
		return target{}, fmt.Errorf("schema %d is not valid Avro: %w; %s", found.ID, err, remedy)
	}
	t := target{id: found.ID, root: parsed.Root}
	if c.choice.ttl >= 0 {
		t.expires = time.Now().Add(c.choice.ttl)
	}
	return t, checkRules(found)
}

func expired(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }

type expiringEncoder struct {
	*encoder
	expires time.Time
}

func (e expiringEncoder) Expired() bool { return expired(e.expires) }
