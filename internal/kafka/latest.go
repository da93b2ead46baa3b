package kafka

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// restoredHeader marks a record that was written again, from a worker's memory, after its topic was deleted.
const restoredHeader = "tidemark.restored"

// rememberDeletions is how long a deletion is kept, to outweigh the older values of other partitions.
const rememberDeletions = time.Minute

// latest is the newest record of each key of a log. Once partitions have been added, a key has records in
// several, which are read in any order; their timestamps then decide.
type latest struct {
	mu      sync.Mutex
	records map[string]*newest
	// taken counts the records that have been the newest.
	taken int64
}

type newest struct {
	value     []byte
	millis    int64
	partition int
	// holders lists the partitions whose last record for the key is a value.
	holders []int
	// topicID is that of the last topic that was seen to have the key.
	topicID string
	order   int64
	seen    time.Time
}

// take notes a record of the topic with the given id, and reports whether it is news.
func (l *latest) take(m Message, topicID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	n, known := l.records[string(m.Key)]
	if !known {
		n = &newest{}
		l.records[string(m.Key)] = n
	}
	news := !known || n.yieldsTo(m, topicID)
	if n.topicID != topicID {
		n.topicID, n.partition, n.holders = topicID, m.Partition, nil
	}
	n.holders = slices.DeleteFunc(n.holders, func(p int) bool { return p == m.Partition })
	if m.Value != nil {
		n.holders = append(n.holders, m.Partition)
	}
	if !news {
		return false
	}
	deletedAlready := known && n.value == nil && m.Value == nil && n.partition != m.Partition
	l.taken++
	n.value, n.millis, n.partition, n.order, n.seen = m.Value, m.Time.UnixMilli(), m.Partition, l.taken, time.Now()
	return !deletedAlready
}

func (n *newest) yieldsTo(m Message, topicID string) bool {
	if _, restored := m.Headers[restoredHeader]; restored {
		// Every worker restores what it has, and may do so just after another has written something newer.
		return m.Time.UnixMilli() > n.millis
	}
	return n.topicID != topicID || n.partition == m.Partition || m.Time.UnixMilli() >= n.millis
}

// forgetDeletions drops the old ones. It is for a reader that has seen the end of every partition.
func (l *latest) forgetDeletions() {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.records, func(_ string, n *newest) bool { return n.value == nil && time.Since(n.seen) > rememberDeletions })
}

// place returns the runs in which records are to be written. Each record is stamped later than the one that
// it replaces, whatever the clocks say. A deletion goes to every partition that has a value, which would
// otherwise count again once compaction had removed the deletion.
func (l *latest) place(records *Records) []*Records {
	l.mu.Lock()
	defer l.mu.Unlock()
	runs := []*Records{{}}
	aimed := map[int]*Records{}
	now := time.Now().UnixMilli()
	for i := range records.Len() {
		key, value := records.Part(i, 0), records.Part(i, 1)
		n := cmp.Or(l.records[string(key)], &newest{})
		add := func(run *Records) {
			run.Add(key, value)
			run.Timestamps = append(run.Timestamps, max(now, n.millis+1))
		}
		if value != nil || len(n.holders) == 0 {
			add(runs[0])
			continue
		}
		for _, partition := range n.holders {
			if aimed[partition] == nil {
				aimed[partition] = &Records{Partition: &partition}
				runs = append(runs, aimed[partition])
			}
			add(aimed[partition])
		}
	}
	return runs
}

// missingFrom returns the values that the topic with the given id has not shown, in the order of their writing.
func (l *latest) missingFrom(topicID string) *Records {
	l.mu.Lock()
	defer l.mu.Unlock()
	var keys []string
	for key, n := range l.records {
		if n.topicID != topicID && n.value != nil {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Compare(l.records[a].order, l.records[b].order) })
	missing := &Records{Headers: []string{restoredHeader}}
	for _, key := range keys {
		missing.Add([]byte(key), l.records[key].value)
		missing.EndPart(true)
		missing.Timestamps = append(missing.Timestamps, l.records[key].millis)
	}
	return missing
}
