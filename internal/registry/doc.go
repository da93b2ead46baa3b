// Package registry is a small Schema Registry for Avro, for trying Tidemark out and for tests. A
// [Registry] serves the commonly used part of Confluent's REST API, and checks compatibility.
//
// Below it, registryclient is how the worker talks to any registry, and avroschema parses schemas for
// both sides.
package registry
