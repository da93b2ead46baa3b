// Package conformance holds the tests that every database must pass, on real servers. Those named TestBridge
// read through JDBC drivers, and run on any server that TIDEMARK_TEST_JDBC_URL names.
package conformance
