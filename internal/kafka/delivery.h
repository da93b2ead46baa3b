// Hands whole runs of records to librdkafka, and sums up their delivery reports. A call from Go for
// each record and each report would cost more than reading and encoding the row.

#include <stddef.h>
#include <stdint.h>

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

// tidemark_produce queues copies of the records from to count-1. names holds the topic and then each
// header's name, all ended by a zero byte. Without timestamps, the records get the time now. A partition
// of -1 leaves the choice to the partitioner.
queued tidemark_produce(void *client, const char *names, int32_t partition, size_t headers, const char *data, const part *parts,
	const int64_t *timestamps, int64_t now, size_t from, size_t count, uintptr_t receipt);

// tidemark_await waits for the queue's next event, or until tidemark_wake is called.
void tidemark_await(void *queue, event *e);
void tidemark_wake(void *queue);

const char *tidemark_error_text(int error);
