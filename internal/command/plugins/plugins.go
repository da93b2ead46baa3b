// Package plugins lists the classes that the tidemark binary has.
package plugins

import (
	"github.com/tidemark/tidemark/connector/jdbc"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/converter/avro"
	"github.com/tidemark/tidemark/converter/json"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/runtime"
	"github.com/tidemark/tidemark/transform"
)

// All returns them, for a worker with the given settings.
func All(worker map[string]string) runtime.Plugins {
	return runtime.Plugins{
		Connectors: jdbc.Plugins(worker),
		Converters: append([]converter.Plugin{avro.Plugin(), json.Plugin()}, primitive.Plugins()...),
		Transforms: transform.Builtin(),
		Predicates: transform.BuiltinPredicates(),
	}
}
