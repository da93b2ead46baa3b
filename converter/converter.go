package converter

import (
	"context"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// Part is the part of a record that a converter writes.
type Part string

// The parts, spelled as in key.converter, value.converter and header.converter.
const (
	Key    Part = "key"
	Value  Part = "value"
	Header Part = "header"
)

// Plugin describes a converter class.
type Plugin struct {
	// Class is the Java class name that configurations use.
	Class string
	Keys  config.Keys
	// Parts lists what the class can write.
	Parts []Part
	// New builds a converter from the settings under "<part>.converter.", without touching the
	// network. It reports every problem, unused keys included; with an error among them, the
	// converter is nil.
	New func(settings map[string]string, part Part) (Converter, config.Problems)
}

// Converter plans encoders. It is safe for concurrent use.
type Converter interface {
	// Plan prepares for values of one schema bound for one topic, registering the schema if the
	// format needs that. An outage is reported as connector.Retriable.
	Plan(ctx context.Context, topic string, schema *connector.Schema) (Encoder, error)
}

// Encoder writes values of the schema that it was planned for. One goroutine uses it at a time.
type Encoder interface {
	// Append adds one row to dst. It reports null, and adds nothing, where the record's part is to
	// be null. An error concerns this row alone.
	Append(dst []byte, values *connector.Vector, row int) (out []byte, null bool, err error)
}

// Expiring is an Encoder that must be planned again from time to time.
type Expiring interface {
	Encoder
	Expired() bool
}

// Describer is a Converter whose Plan needs a server, and can be rehearsed without changing anything.
type Describer interface {
	Converter
	// Describe returns the text of the schema that it derives, without the server.
	Describe(schema *connector.Schema) (string, error)
	// Compare says in a sentence how a schema stands to what the server has, and whether consumers would
	// meet a change. It fails if Plan would.
	Compare(ctx context.Context, topic string, schema *connector.Schema) (finding string, changes bool, err error)
	// Rehearse is Plan without registering. Where Plan would get the derived schema's id from the server,
	// the encoder writes -1.
	Rehearse(ctx context.Context, topic string, schema *connector.Schema) (Encoder, error)
}
