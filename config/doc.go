// Package config reads Kafka Connect's configuration formats and checks settings against typed key
// definitions.
//
// Settings are a map of strings, and take three steps:
//
//   - [ParseConnector], [ParseProperties] or [FromEnvironment] reads them as the user wrote them.
//   - [Providers.Resolve] replaces references such as ${file:/run/db.properties:password}.
//   - [Keys.Parse] checks them and gives [Values]. [Keys.Unused] reports those that no key defines.
//
// The same [Keys] drive parsing, validation, the REST plugin routes and the reference documentation.
// Checks return [Problems] and go on after the first, so that a user learns of all of them at once.
//
// [IsSecret] tells which values must not be shown, and [Redactor] removes them from the messages of
// drivers and servers.
package config
