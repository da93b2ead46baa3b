// Package transform holds Kafka Connect's single message transforms and predicates, and the chain
// that a connector's settings make of them.
//
// [Builtin] and [BuiltinPredicates] list the classes that ship with Apache Kafka; a [Plugin] or
// [PredicatePlugin] adds another. [NewChain] builds a [Chain] from those that a connector names.
//
// A [Transform] works on a whole batch, and never changes the vectors that it is given. Where a batch
// cannot be treated as one, because a row is faulty or the rows differ in a way that matters
// ([ErrMixed]), it returns an error; the caller then tries the halves of the batch, down to single
// rows. An error therefore never needs to say which row it concerns.
package transform
