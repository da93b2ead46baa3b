// Package control carries out the commands of the REST API that change what is stored.
//
// [Connectors] validates, stores, pauses and deletes connectors, and reads and alters their
// offsets. Only the leader makes a change, and one at a time; on another worker a command does nothing,
// and returns [ErrElsewhere]. No command starts or stops a task: each worker's herd reads the change,
// and follows it. An error that is the caller's to mend is a [Refusal].
package control
