package query

import (
	"context"
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/test/fixture"
)

// Window states hold these hashes.
func TestARowHashesAsItAlwaysHas(t *testing.T) {
	r := Row{key: []int{0}, cells: []dialect.Cell{{N: 42}, {B: []byte("é")}, {State: dialect.Null}, {Items: []dialect.Cell{{N: -1}}}}}
	fixture.Pinned(t, "hashes-v1.txt", map[string][]byte{
		"identity":    binary.BigEndian.AppendUint64(nil, r.Identity()),
		"fingerprint": binary.BigEndian.AppendUint64(nil, r.Fingerprint()),
	})
}

func TestTheWatchdogDoesNotCountAWaitForKafka(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, dog := watch(t.Context(), time.Minute)
		defer dog.end()
		began := time.Now()
		time.AfterFunc(time.Hour, (&Conn{watchdog: dog}).Suspend())
		<-ctx.Done()
		if took := time.Since(began); took != time.Hour+time.Minute || !connector.IsRetriable(context.Cause(ctx)) {
			t.Errorf("it ended the statement after %s, with %v", took, context.Cause(ctx))
		}
	})
}
