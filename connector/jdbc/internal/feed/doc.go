// Package feed is the loop of one table.
//
// A Feed describes its table, and then runs the table's Jobs: a poll at each interval, and chores such as
// sweeps in between. The loop alone borrows connections, decides what is retried, names each wait and
// publishes progress, so no job can stall unseen. The feeds of a task take turns through their Crew.
package feed
