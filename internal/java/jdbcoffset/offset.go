// Package jdbcoffset is the offset of the JDBC source: the Java connector's fields, and the tidemark.
package jdbcoffset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// BeforeYearOne is the tidemark, in epoch microseconds, of a table of which nothing is complete yet.
const BeforeYearOne = -62135596800_000_001

// AfterYear9999 is where times stop being meant as times.
const AfterYear9999 = 253402300800_000_000

// Offset has Java's fields in Java's order.
type Offset struct {
	// Nanos is the whole fraction of the second. It replaces the milliseconds within Millis.
	Nanos  *int64 `json:"timestamp_nanos,omitempty"`
	ID     *int64 `json:"incrementing,omitempty"`
	Millis *int64 `json:"timestamp,omitempty"`
	// Tidemark is in epoch microseconds if the offset has a timestamp, and is otherwise an id.
	Tidemark *int64 `json:"tidemark,omitempty"`
}

// Decode reads an offset, and ignores the fields that it does not know.
func Decode(text []byte) (o Offset, err error) {
	if err := json.Unmarshal(text, &o); err != nil {
		return o, fmt.Errorf("the stored offset %.200s does not hold whole numbers; correct or reset it through PATCH or DELETE /connectors/{name}/offsets", text)
	}
	if o.Nanos != nil && (*o.Nanos < 0 || *o.Nanos > 999_999_999) || o.Millis != nil && (*o.Millis > 1<<53 || *o.Millis < -1<<53) {
		return o, fmt.Errorf("the stored offset %.200s is out of range; correct or reset it through PATCH or DELETE /connectors/{name}/offsets", text)
	}
	return o, nil
}

// Encode returns the JSON.
func (o Offset) Encode() []byte {
	text, _ := json.Marshal(o) // It holds only integers.
	return text
}

// Micros returns the timestamp, which the offset must have, in epoch microseconds.
func (o Offset) Micros() int64 {
	if o.Nanos == nil {
		return *o.Millis * 1000
	}
	return time.Unix(time.UnixMilli(*o.Millis).Unix(), *o.Nanos).UnixMicro()
}

// SetMicros sets the timestamp.
func (o *Offset) SetMicros(micros int64) {
	at := time.UnixMicro(micros)
	o.Millis, o.Nanos = new(at.UnixMilli()), new(int64(at.Nanosecond()))
}

// cursor returns the timestamp and the id. What the offset leaves out is no bound.
func (o Offset) cursor() []int64 {
	c := []int64{math.MinInt64, math.MinInt64}
	if o.Millis != nil {
		c[0] = o.Micros()
	}
	if o.ID != nil {
		c[1] = *o.ID
	}
	return c
}

// Compare orders offsets by their cursors.
func (o Offset) Compare(other Offset) int { return slices.Compare(o.cursor(), other.cursor()) }

// Rewound returns the offset from which a poller that keeps no window reads all that lies above the
// tidemark. It is zero if that is every row.
func (o Offset) Rewound() Offset {
	tidemark := o.Tidemark
	switch o.Tidemark = nil; {
	case tidemark == nil:
	case *tidemark == math.MinInt64, o.Millis != nil && *tidemark <= BeforeYearOne:
		return Offset{}
	case o.Millis == nil && o.ID != nil:
		o.ID = new(min(*o.ID, *tidemark))
	case o.Millis != nil && *tidemark < o.Micros():
		if o.SetMicros(*tidemark); o.ID != nil {
			o.ID = new(int64(math.MaxInt64)) // The rows of the tidemark's own timestamp have all been sent.
		}
	}
	return o
}

func (o Offset) String() string {
	var parts []string
	if o.Millis != nil {
		parts = append(parts, time.UnixMicro(o.Micros()).UTC().Format(time.RFC3339Nano))
	}
	if o.ID != nil && (o.Millis == nil || *o.ID != math.MaxInt64) {
		parts = append(parts, fmt.Sprint("id ", *o.ID))
	}
	return cmp.Or(strings.Join(parts, ", "), "the beginning")
}

// NamesOnlyState reports whether an offset is one that Tidemark writes before a table has a position, as when
// it is empty or in its first load.
func NamesOnlyState(text []byte) bool {
	var o struct {
		Offset
		Sequence *int64 `json:"tidemark_seq"`
	}
	return json.Unmarshal(text, &o) == nil && o.Sequence != nil && o.ID == nil && o.Millis == nil
}
