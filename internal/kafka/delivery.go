package kafka

// #include <stdlib.h>
// #include "delivery.h"
import "C"

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"sync"
	"time"
	"unsafe"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// These fail to compile unless a part is laid out alike in Go and C.
var (
	_ [unsafe.Sizeof(part{})]byte        = [C.sizeof_part]byte{}
	_ [unsafe.Offsetof(part{}.null)]byte = [unsafe.Offsetof(C.part{}.null)]byte{}
)

// delivery sends a client's records by the run, and reads its events in place of the client's own
// goroutine, which makes a Go object of every report. The client offers neither, so this reaches for
// its unexported fields.
type delivery struct {
	handle, queue unsafe.Pointer
	// stop and running are the client's means of ending its goroutines, one of which reads input.
	stop    *chan bool
	input   *chan *rd.Message
	running *sync.WaitGroup

	link    *link
	fatal   func() error
	started sync.Once
	reading sync.WaitGroup

	mu       sync.Mutex
	receipts map[uintptr]*receipt
	last     uintptr
	closed   bool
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

func newDelivery(client *rd.Producer, l *link) (*delivery, error) {
	producer := reflect.ValueOf(client).Elem()
	handle := producer.FieldByName("handle")
	if handle.Kind() == reflect.Struct {
		rk, queue := handle.FieldByName("rk"), handle.FieldByName("rkq")
		d := &delivery{link: l, fatal: client.GetFatalError, receipts: map[uintptr]*receipt{}, running: field[sync.WaitGroup](handle, "waitGroup"),
			stop: field[chan bool](producer, "pollerTermChan"), input: field[chan *rd.Message](producer, "produceChannel")}
		if rk.Kind() == reflect.Pointer && queue.Kind() == reflect.Pointer && d.running != nil && d.stop != nil && d.input != nil {
			d.handle, d.queue = rk.UnsafePointer(), queue.UnsafePointer()
			return d, nil
		}
	}
	return nil, errors.New("this version of the Kafka client is not built as expected")
}

// field returns the address of a struct's field, or nil if it has none of that name and type.
func field[T any](v reflect.Value, name string) *T {
	if f := v.FieldByName(name); f.IsValid() && f.Type() == reflect.TypeFor[T]() {
		return (*T)(f.Addr().UnsafePointer())
	}
	return nil
}

// start takes the events over. It waits for the first record, because the client's goroutine may drop
// an error as it ends, and the one that explains a failed login comes as soon as the client is made.
func (d *delivery) start() {
	close(*d.stop)
	close(*d.input)
	C.tidemark_wake(d.queue)
	d.running.Wait()
	*d.stop, *d.input = make(chan bool), make(chan *rd.Message) // For the client's Close to close.
	d.reading.Go(d.read)
}

// open returns the number of a new receipt.
func (d *delivery) open(r *receipt) uintptr {
	d.started.Do(d.start)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last++
	d.receipts[d.last] = r
	return d.last
}

// settle notes the outcome of some of a receipt's records. last is set by the Produce call as it ends.
func (d *delivery) settle(number uintptr, records int, err error, last bool) {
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
func (d *delivery) cause(err error) error {
	if c := code(err); c == rd.ErrPurgeQueue || c == rd.ErrPurgeInflight || c == rd.ErrFatal {
		return cmp.Or(d.fatal(), err)
	}
	return err
}

// enqueue copies records into the send queue, starting at one of them. It returns the first that it
// did not take, and why.
func (d *delivery) enqueue(records *Records, from int, receipt uintptr) (int, error) {
	names := strings.Join(append([]string{records.Topic}, records.Headers...), "\x00") + "\x00"
	if strings.Count(names, "\x00") != 1+len(records.Headers) {
		return from, rd.NewError(rd.ErrInvalidArg, "the name of the topic or of a header holds a zero byte", false)
	}
	var timestamps *int64
	if len(records.Timestamps) > 0 {
		timestamps = &records.Timestamps[:records.Len()][0]
	}
	partition := rd.PartitionAny
	if records.Partition != nil {
		partition = int32(*records.Partition)
	}
	q := C.tidemark_produce(d.handle, (*C.char)(unsafe.Pointer(unsafe.StringData(names))), C.int32_t(partition), C.size_t(len(records.Headers)),
		(*C.char)(unsafe.Pointer(unsafe.SliceData(records.Data))), (*C.part)(unsafe.Pointer(unsafe.SliceData(records.parts))),
		(*C.int64_t)(timestamps), C.int64_t(time.Now().UnixMilli()), C.size_t(from), C.size_t(records.Len()), C.uintptr_t(receipt))
	return int(q.next), nativeError(q.error)
}

func nativeError(code C.int) error {
	if code == 0 {
		return nil
	}
	return rd.NewError(rd.ErrorCode(code), C.GoString(C.tidemark_error_text(code)), false)
}

func (d *delivery) read() {
	var e C.event
	defer func() { C.free(unsafe.Pointer(e.reports)) }()
	for !d.isClosed() {
		C.tidemark_await(d.queue, &e)
		if e.error != 0 {
			d.link.note(rd.NewError(rd.ErrorCode(e.error), C.GoString(&e.text[0]), e.fatal != 0))
		}
		for _, r := range unsafe.Slice(e.reports, e.count) {
			d.settle(uintptr(r.receipt), int(r.records), nativeError(r.error), false)
		}
	}
}

func (d *delivery) isClosed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.closed
}

// close must come before the client's.
func (d *delivery) close() {
	d.mu.Lock()
	already := d.closed
	d.closed = true
	d.mu.Unlock()
	if !already {
		C.tidemark_wake(d.queue)
		d.reading.Wait()
	}
}
