package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
)

// callTimeout bounds a call that the client cannot cancel, and so how long a stop may wait for it.
const callTimeout = 2 * time.Second

// Properties are Java client properties.
type Properties map[string]string

// With returns a copy of p with more laid over it.
func (p Properties) With(more map[string]string) Properties {
	merged := make(Properties, len(p)+len(more))
	maps.Copy(merged, p)
	maps.Copy(merged, more)
	return merged
}

// native translates p, and lays librdkafka's own settings over the result.
func (p Properties) native(client clientprops.Client, own rd.ConfigMap) (*rd.ConfigMap, error) {
	translated, problems := clientprops.Translate(p, client)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	// Whatever matters also arrives as an error event; the library would write its log to stderr.
	// No level hides its few fatal lines, so those go to a queue that nobody reads.
	conf := rd.ConfigMap{"log_level": 0, "log.queue": true}
	for key, value := range translated {
		conf[key] = value
	}
	maps.Copy(conf, own)
	return &conf, nil
}

// code returns the Kafka error code within err, or ErrNoError. Both clients use the protocol's numbers.
func code(err error) rd.ErrorCode {
	if e, ok := errors.AsType[*kerr.Error](err); ok {
		return rd.ErrorCode(e.Code)
	}
	if e, ok := errors.AsType[rd.Error](err); ok {
		return e.Code()
	}
	return rd.ErrNoError
}

// classify marks err as retriable unless waiting cannot cure it.
func classify(err error) error {
	switch code(err) {
	case rd.ErrTopicAuthorizationFailed, rd.ErrGroupAuthorizationFailed, rd.ErrClusterAuthorizationFailed,
		rd.ErrTransactionalIDAuthorizationFailed, rd.ErrTopicException, rd.ErrInvalidConfig, rd.ErrInvalidArg,
		rd.ErrInvalidPartitions, rd.ErrInvalidReplicationFactor, rd.ErrPolicyViolation, rd.ErrInvalidRecord,
		rd.ErrMsgSizeTooLarge, rd.ErrRecordListTooLarge, rd.ErrInvalidTimestamp, rd.ErrInvalidRequest,
		rd.ErrInvalidTransactionTimeout, rd.ErrUnsupportedFeature, rd.ErrInconsistentGroupProtocol,
		rd.ErrInvalidSessionTimeout, rd.ErrInvalidMsg:
		return err
	}
	return connector.Retriable(err)
}

// link remembers why a client last failed to reach a broker. A call only ever reports a time-out,
// while the cause, such as a refused password or certificate, arrives as an event.
type link struct {
	mu   sync.Mutex
	last error
	at   time.Time
}

func (l *link) note(err error) {
	if code(err) == rd.ErrAllBrokersDown {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last, l.at = reword(err), time.Now()
}

func (l *link) recent() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.at) > time.Minute {
		return nil
	}
	return l.last
}

// ErrRefused marks a broker that was reached, but refused our login or failed the TLS check.
var ErrRefused = errors.New("the connection was refused")

func isRefusal(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	c := code(err)
	return unverified || c == rd.ErrSsl || c == rd.ErrAuthentication || c == rd.ErrSaslAuthenticationFailed
}

// explain classifies the error of a call, and replaces a bare time-out by its cause.
func (l *link) explain(err error) error {
	if err == nil {
		return nil
	}
	switch c := code(err); {
	case c == rd.ErrTimedOut, c == rd.ErrTransport, c == rd.ErrTimedOutQueue, errors.Is(err, context.DeadlineExceeded):
		switch cause := l.recent(); {
		case isRefusal(cause):
			err = fmt.Errorf("cannot reach Kafka: %w: %w", ErrRefused, cause)
		case cause != nil:
			err = fmt.Errorf("cannot reach Kafka: %w", cause)
		default:
			err = errors.New("no answer from Kafka")
		}
	}
	return classify(reword(err))
}
