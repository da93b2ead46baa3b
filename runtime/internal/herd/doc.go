// Package herd runs this worker's share of the connectors and tasks.
//
// A unit is a task, or a connector itself, whose work is to plan the tasks. The stored configurations
// give each unit an order, and the cluster gives it an owner. [Herd.Run] compares these with what runs
// here: it stops a unit whose order or owner has changed, has the launcher start those that are missing,
// and publishes their statuses. No step waits, so a unit that is slow to stop holds up no other connector.
package herd
