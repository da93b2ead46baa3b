// Package task runs one source task.
//
// [Task.Run] makes a run: one life of the task, from reading its offsets to storing its last ones. After
// a passing fault it makes another. The source opens a stream for each table. What it sends there is
// transformed and encoded into a chunk, which waits in a bounded queue for the producer. A stream's
// checkpoint moves only over an unbroken series of acknowledged chunks.
//
// A protocol takes the chunks from the queue, and stores the checkpoints. atLeastOnce stores them at
// intervals, after their records. transactional commits both together.
package task
