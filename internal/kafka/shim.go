package kafka

/*
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

// The part of librdkafka's public interface that is used here. The Go client links the library, but
// its header lies in the module cache, where no include path can name it.

typedef struct {
	int err;
	void *rkt;
	int32_t partition;
	void *payload;
	size_t len;
	void *key;
	size_t key_len;
	int64_t offset;
	void *opaque;
} rd_kafka_message_t;

enum { V_END, V_TOPIC, V_RKT, V_PARTITION, V_VALUE, V_KEY, V_OPAQUE, V_MSGFLAGS, V_TIMESTAMP, V_HEADER, V_HEADERS };
enum { MSG_F_COPY = 2, EVENT_DR = 1, EVENT_ERROR = 8, FOR_EVER = -1 };

void *rd_kafka_topic_new(void *rk, const char *topic, void *conf);
void rd_kafka_topic_destroy(void *rkt);
int rd_kafka_last_error(void);
int rd_kafka_producev(void *rk, ...);
void *rd_kafka_headers_new(size_t initial_count);
int rd_kafka_header_add(void *hdrs, const char *name, ssize_t name_size, const void *value, ssize_t value_size);
void rd_kafka_headers_destroy(void *hdrs);
void *rd_kafka_queue_poll(void *rkqu, int timeout_ms);
void rd_kafka_queue_yield(void *rkqu);
int rd_kafka_event_type(const void *rkev);
const rd_kafka_message_t *rd_kafka_event_message_next(void *rkev);
int rd_kafka_event_error(void *rkev);
int rd_kafka_event_error_is_fatal(void *rkev);
const char *rd_kafka_event_error_string(void *rkev);
void rd_kafka_event_destroy(void *rkev);
const char *rd_kafka_err2str(int err);

// part has the layout of the Go type of that name.
typedef struct {
	uint32_t end;
	_Bool null;
} part;

// report tells of consecutive records with the same receipt and the same outcome.
typedef struct {
	uintptr_t receipt;
	int records;
	int error;
} report;

// event is what one wait has brought: reports, an error of the client, or nothing.
typedef struct {
	report *reports;
	size_t count, capacity;
	int error, fatal;
	char text[512];
} event;

// queued says how far tidemark_produce got, and why it stopped there.
typedef struct {
	size_t next;
	int error;
} queued;

typedef struct {
	const char *at;
	size_t size;
} bytes;

// part_at returns NULL only for a null, since that is how librdkafka tells it from an empty value.
static bytes part_at(const char *data, const part *parts, size_t i) {
	uint32_t start = i == 0 ? 0 : parts[i - 1].end;
	if (parts[i].null) return (bytes){NULL, 0};
	if (parts[i].end == start) return (bytes){"", 0};
	return (bytes){data + start, parts[i].end - start};
}

static void *make_headers(const char *name, size_t headers, const char *data, const part *parts, size_t first) {
	void *list = rd_kafka_headers_new(headers);
	for (size_t h = 0; h < headers; h++) {
		name += strlen(name) + 1;
		bytes value = part_at(data, parts, first + h);
		rd_kafka_header_add(list, name, -1, value.at, value.size);
	}
	return list;
}

// tidemark_produce queues copies of the records from to count-1. names holds the topic and then each
// header's name, all ended by a zero byte. Without timestamps, the records get the time now. A partition
// of -1 leaves the choice to the partitioner.
static queued tidemark_produce(void *client, const char *names, int32_t partition, size_t headers, const char *data, const part *parts,
	const int64_t *timestamps, int64_t now, size_t from, size_t count, uintptr_t receipt) {
	queued q = {from, 0};
	void *topic = rd_kafka_topic_new(client, names, NULL);
	if (!topic) return (queued){from, rd_kafka_last_error()};
	for (; q.next < count; q.next++) {
		size_t first = q.next * (2 + headers);
		bytes key = part_at(data, parts, first), value = part_at(data, parts, first + 1);
		void *list = headers ? make_headers(names, headers, data, parts, first + 2) : NULL;
		q.error = rd_kafka_producev(client, V_RKT, topic, V_PARTITION, partition, V_MSGFLAGS, MSG_F_COPY,
			V_KEY, key.at, key.size, V_VALUE, value.at, value.size, V_TIMESTAMP, timestamps ? timestamps[q.next] : now,
			V_OPAQUE, (void *)receipt, V_HEADERS, list, V_END);
		if (q.error) {
			if (list) rd_kafka_headers_destroy(list);
			break;
		}
	}
	rd_kafka_topic_destroy(topic);
	return q;
}

static void sum_reports(void *rkev, event *e) {
	for (const rd_kafka_message_t *m; (m = rd_kafka_event_message_next(rkev));) {
		report *last = e->count ? &e->reports[e->count - 1] : NULL;
		if (last && last->receipt == (uintptr_t)m->opaque && last->error == m->err) {
			last->records++;
			continue;
		}
		if (e->count == e->capacity) {
			e->capacity = 2 * e->capacity + 16;
			// As librdkafka does, give up without memory: a dropped report would stall its table for ever.
			if (!(e->reports = realloc(e->reports, e->capacity * sizeof(report)))) abort();
		}
		e->reports[e->count++] = (report){(uintptr_t)m->opaque, 1, m->err};
	}
}

// tidemark_await waits for the queue's next event, or until rd_kafka_queue_yield is called.
static void tidemark_await(void *queue, event *e) {
	e->count = 0;
	e->error = 0;
	void *rkev = rd_kafka_queue_poll(queue, FOR_EVER);
	if (!rkev) return;
	switch (rd_kafka_event_type(rkev)) {
	case EVENT_DR:
		sum_reports(rkev, e);
		break;
	case EVENT_ERROR:
		e->error = rd_kafka_event_error(rkev);
		e->fatal = rd_kafka_event_error_is_fatal(rkev);
		snprintf(e->text, sizeof e->text, "%s", rd_kafka_event_error_string(rkev));
		break;
	}
	rd_kafka_event_destroy(rkev);
}
*/
import "C"

import (
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// The shim has been tested with this client, and the librdkafka that comes with it.
const (
	clientModule  = "github.com/confluentinc/confluent-kafka-go/v2"
	testedVersion = "v2.14.1"
)

// These fail to compile unless a part is laid out alike in Go and C.
var (
	_ [unsafe.Sizeof(part{})]byte        = [C.sizeof_part]byte{}
	_ [unsafe.Offsetof(part{}.null)]byte = [unsafe.Offsetof(C.part{}.null)]byte{}
)

// shim hands a whole run of records to librdkafka in one call, and reads the events in place of the
// client's goroutine, which makes a Go object of every report. The client offers neither, so the shim
// reaches for its unexported fields. docs/performance.md has what that gains.
type shim struct {
	handle, queue unsafe.Pointer
	// stop and running are the client's means of ending its goroutines, one of which reads input.
	stop    *chan bool
	input   *chan *rd.Message
	running *sync.WaitGroup

	producer *Producer
	started  sync.Once
	reading  sync.WaitGroup
	closed   atomic.Bool
}

// shimFits reports whether this program has the tested client. One that embeds the runtime may select another.
func shimFits() bool {
	build, known := debug.ReadBuildInfo()
	_, library := rd.LibraryVersion()
	return known && isTested(build.Deps, library)
}

func isTested(modules []*debug.Module, library string) bool {
	return "v"+library == testedVersion && slices.ContainsFunc(modules, func(m *debug.Module) bool {
		return m.Path == clientModule && m.Version == testedVersion && m.Replace == nil
	})
}

// newShim may only be called if shimFits.
func newShim(p *Producer) *shim {
	client := reflect.ValueOf(p.client).Elem()
	handle := client.FieldByName("handle")
	return &shim{
		handle:   handle.FieldByName("rk").UnsafePointer(),
		queue:    handle.FieldByName("rkq").UnsafePointer(),
		stop:     field[chan bool](client, "pollerTermChan"),
		input:    field[chan *rd.Message](client, "produceChannel"),
		running:  field[sync.WaitGroup](handle, "waitGroup"),
		producer: p,
	}
}

// field returns the address of a struct's unexported field. It panics unless that has the type T.
func field[T any](v reflect.Value, name string) *T {
	f := v.FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Interface().(*T)
}

// start takes the events over. It waits for the first record, because the client's goroutine may drop
// an error as it ends, and the one that explains a failed login comes as soon as the client is made.
func (s *shim) start() {
	close(*s.stop)
	close(*s.input)
	C.rd_kafka_queue_yield(s.queue)
	s.running.Wait()
	*s.stop, *s.input = make(chan bool), make(chan *rd.Message) // For the client's Close to close.
	s.reading.Go(s.read)
}

// enqueue does what Producer.enqueue does, in one call into C.
func (s *shim) enqueue(records *Records, from int, partition int32, receipt uintptr) (int, error) {
	s.started.Do(s.start)
	names := strings.Join(append([]string{records.Topic}, records.Headers...), "\x00") + "\x00"
	var timestamps *int64
	if len(records.Timestamps) > 0 {
		timestamps = &records.Timestamps[:records.Len()][0]
	}
	q := C.tidemark_produce(s.handle, (*C.char)(unsafe.Pointer(unsafe.StringData(names))), C.int32_t(partition), C.size_t(len(records.Headers)),
		(*C.char)(unsafe.Pointer(unsafe.SliceData(records.Data))), (*C.part)(unsafe.Pointer(unsafe.SliceData(records.parts))),
		(*C.int64_t)(timestamps), C.int64_t(time.Now().UnixMilli()), C.size_t(from), C.size_t(records.Len()), C.uintptr_t(receipt))
	return int(q.next), nativeError(q.error)
}

func nativeError(code C.int) error {
	if code == 0 {
		return nil
	}
	return rd.NewError(rd.ErrorCode(code), C.GoString(C.rd_kafka_err2str(code)), false)
}

func (s *shim) read() {
	var e C.event
	defer func() { C.free(unsafe.Pointer(e.reports)) }()
	for !s.closed.Load() {
		C.tidemark_await(s.queue, &e)
		if e.error != 0 {
			s.producer.link.note(rd.NewError(rd.ErrorCode(e.error), C.GoString(&e.text[0]), e.fatal != 0))
		}
		for _, r := range unsafe.Slice(e.reports, e.count) {
			s.producer.deliveries.settle(uintptr(r.receipt), int(r.records), nativeError(r.error), false)
		}
	}
}

// close must come before the client's.
func (s *shim) close() {
	if s.closed.CompareAndSwap(false, true) {
		C.rd_kafka_queue_yield(s.queue)
		s.reading.Wait()
	}
}
