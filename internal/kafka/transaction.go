package kafka

import (
	"context"
	"errors"
	"fmt"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// InitTransactions fences every earlier producer with this transactional.id, and settles what it
// left open.
func (p *Producer) InitTransactions(ctx context.Context) error {
	p.connect()
	return p.transact(ctx, p.client.InitTransactions)
}

// connect reaches one of the cluster's brokers, as opposed to the address that it is first asked at. The client looks
// for the coordinator only every half second while it has none. A fault here is for the next call to report.
func (p *Producer) connect() {
	const tries = 2
	for range tries {
		metadata, err := p.client.GetMetadata(nil, false, int(callTimeout.Milliseconds()))
		if err != nil || metadata.OriginatingBroker.ID >= 0 {
			return
		}
	}
}

// Begin opens a transaction.
func (p *Producer) Begin() error { return p.transactionError(p.client.BeginTransaction()) }

// Commit waits for the transaction's records, and commits it. After an error its outcome is unknown
// until a new producer has called InitTransactions.
func (p *Producer) Commit(ctx context.Context) error {
	return p.transact(ctx, p.client.CommitTransaction)
}

// Abort tries briefly to abort the transaction. Failing that, it is aborted when it times out or the
// next producer starts, and holds up readers until then.
func (p *Producer) Abort() {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	_ = p.client.AbortTransaction(ctx)
}

// transact makes a call in steps, since the client heeds a deadline but cannot be cancelled. A call
// that has timed out goes on where it was.
func (p *Producer) transact(ctx context.Context, call func(context.Context) error) error {
	for {
		step, cancel := context.WithTimeout(context.Background(), callTimeout)
		err := call(step)
		cancel()
		if e, ok := errors.AsType[rd.Error](err); !ok || !e.IsRetriable() || ctx.Err() != nil {
			return p.transactionError(err)
		}
	}
}

func (p *Producer) transactionError(err error) error {
	switch code(err) {
	case rd.ErrTransactionalIDAuthorizationFailed:
		return fmt.Errorf("%w; allow Write on the transactional id %s, or on all that start with the worker's group.id", err, p.transactionalID)
	case rd.ErrInvalidTransactionTimeout:
		return fmt.Errorf("%w; lower the producer's transaction.timeout.ms, or raise the broker's transaction.max.timeout.ms", reword(err))
	}
	return p.link.explain(err)
}

// Fence ends the producer that has the transactional.id of properties, if there is one.
func Fence(ctx context.Context, properties Properties) error {
	p, err := NewProducer(properties)
	if err != nil {
		return err
	}
	defer p.Close()
	return p.InitTransactions(ctx)
}
