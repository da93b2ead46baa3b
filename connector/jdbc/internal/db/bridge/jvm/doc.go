// Package jvm runs JDBC drivers in a child process, and makes their calls available to Go.
//
// A [Machine] compiles the Java source that is embedded here, and starts one process when the first
// [Conn] is wanted. All connections share it. Requests go to its standard input and replies come from
// its standard output, so it has no port, and no secret is in its arguments or environment. A process
// that dies, hangs or runs out of memory fails the calls on its connections with a retriable error, and
// the next connection starts another.
//
// The package knows JDBC, and nothing of any vendor or of Connect's types.
package jvm
