// Package bridge reads any database through its vendor's JDBC driver, which runs in package jvm.
//
// Java's connector takes its schemas from the driver's metadata, and so does the bridge. Two small tables hold
// the rest. A [vendor] is what the URL's scheme says: the driver's classes, its error codes, and which URLs would
// run an engine inside the process. A [profile] is what Java calls a dialect, and dialect.name may choose it:
// quoting, limits, the clock, and the types that the generic mapping would miss.
//
// The bridge sees no open transactions, and cannot tell a primary from a replica.
package bridge
