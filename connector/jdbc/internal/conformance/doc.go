// Package conformance holds the tests that every database must pass, on real servers.
package conformance
