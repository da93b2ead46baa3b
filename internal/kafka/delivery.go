package kafka

import (
	"cmp"
	"sync"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// deliveries sums up the reports of single records into one outcome for each Produce call.
type deliveries struct {
	// fatal returns why the client has given up, or nil.
	fatal func() error

	mu sync.Mutex
	// receipts have numbers, because C may not hold a Go pointer.
	receipts map[uintptr]*receipt
	last     uintptr
}

// receipt counts down the records of one Produce call.
type receipt struct {
	pending int
	err     error
	topic   string
	done    func(error)
	// handedOver is set once the call is through with the records, and reported once done has been called.
	handedOver, reported bool
}

// open returns the number of a new receipt.
func (d *deliveries) open(r *receipt) uintptr {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last++
	d.receipts[d.last] = r
	return d.last
}

// settle notes the outcome of some of a receipt's records. last is set by the Produce call as it ends.
func (d *deliveries) settle(number uintptr, records int, err error, last bool) {
	d.mu.Lock()
	r := d.receipts[number]
	if r.err == nil && err != nil {
		r.err = deliveryError(r.topic, d.cause(err))
	}
	r.pending -= records
	r.handedOver = r.handedOver || last
	if r.pending == 0 && r.handedOver {
		delete(d.receipts, number)
	}
	// An error cannot wait for the other records: in a transaction, the client holds them until it is aborted.
	known := r.pending == 0 || r.err != nil
	report, outcome := known && r.handedOver && !r.reported, r.err
	r.reported = r.reported || report
	d.mu.Unlock()
	if report {
		r.done(outcome)
	}
}

// cause replaces the error of a record that the client dropped because it had given up, as it does
// when it is fenced, by the reason for that.
func (d *deliveries) cause(err error) error {
	if c := code(err); c == rd.ErrPurgeQueue || c == rd.ErrPurgeInflight || c == rd.ErrFatal {
		return cmp.Or(d.fatal(), err)
	}
	return err
}
