package feed

import (
	"context"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/lease"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/internal/base/panics"
	"github.com/tidemark/tidemark/internal/outlet"
)

func newOutbound(shared *unsent, buffered func() int) *outbound {
	return &outbound{lease: lease.New(lease.Options{Slow: time.Hour}), conn: &query.Conn{}, unsent: shared, buffered: buffered}
}

// A method that is added to the stream and not to outbound would hold a connection through a nameless wait.
func TestEveryCallOfAStreamThatCanBlockIsAPause(t *testing.T) {
	paused := false
	o := newOutbound(&unsent{}, func() int {
		paused = true
		return 0
	})
	for wrapper, wrapped := range map[any]reflect.Type{
		o: reflect.TypeFor[outlet.Stream](), ticket{stream: o}: reflect.TypeFor[outlet.Ticket](), index{stream: o}: reflect.TypeFor[outlet.Index](),
	} {
		for method := range wrapped.Methods() {
			if method.Type.NumIn() == 0 || method.Type.In(0) != reflect.TypeFor[context.Context]() {
				continue
			}
			paused = false
			var arguments []reflect.Value
			for in := range method.Type.Ins() {
				arguments = append(arguments, reflect.Zero(in))
			}
			// There is no stream behind o, so the call ends where it would begin to wait.
			reached := panics.Catch(func() error {
				reflect.ValueOf(wrapper).MethodByName(method.Name).Call(arguments)
				return nil
			})
			if reached == nil || !paused {
				t.Errorf("%s does not pause the lease, and then call the stream", method.Name)
			}
		}
	}
}

func TestNoTableReadsWhileTooMuchIsUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &unsent{}
		o := newOutbound(shared, func() int { return mostUnsent + 1 })
		began := time.Now()
		time.AfterFunc(time.Minute, o.pause("Kafka"))
		if err := shared.awaitRoom(t.Context()); err != nil || time.Since(began).Truncate(time.Second) != time.Minute {
			t.Errorf("the wait ended after %s with %v, want a minute", time.Since(began), err)
		}
	})
}
