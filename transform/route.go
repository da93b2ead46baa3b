package transform

import (
	"bytes"
	"errors"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/java/datepattern"
	"github.com/tidemark/tidemark/internal/java/javaregex"
)

func filterPlugin() Plugin {
	return Plugin{
		Class: javaPackage + "Filter",
		New: func(config.Values) (Transform, error) {
			return function(func(b *connector.Batch) error {
				*b = connector.Batch{Topic: b.Topic}
				return nil
			}), nil
		},
	}
}

// perTopic remembers the last answer of f, since the topic seldom changes between batches.
func perTopic[T any](f func(topic string) (T, error)) func(string) (T, error) {
	var (
		known  bool
		last   string
		answer T
		err    error
	)
	return func(topic string) (T, error) {
		if !known || topic != last {
			answer, err = f(topic)
			known, last = true, topic
		}
		return answer, err
	}
}

func regexRouterPlugin() Plugin {
	return Plugin{
		Class: javaPackage + "RegexRouter",
		Keys: config.Keys{
			{Name: "regex", Type: config.String, Required: true, Check: parses(javaregex.Compile),
				Doc: "A Java regular expression. A topic is renamed only if its whole name matches."},
			{Name: "replacement", Type: config.String, Required: true, Doc: "The new topic, in which `$1` or `${name}` stands for a group."},
		},
		New: func(v config.Values) (Transform, error) {
			regex, err := javaregex.Compile(v.String("regex"))
			if err != nil {
				return nil, settingError{"regex", err.Error()}
			}
			replacement, err := regex.Replacement(v.String("replacement"))
			if err != nil {
				return nil, settingError{"replacement", err.Error()}
			}
			route := perTopic(func(topic string) (string, error) {
				if matches, err := regex.Match(topic); !matches {
					return topic, err
				}
				return regex.ReplaceFirst(topic, replacement)
			})
			return function(func(b *connector.Batch) (err error) {
				b.Topic, err = route(b.Topic)
				return err
			}), nil
		},
	}
}

func timestampRouterPlugin() Plugin {
	return Plugin{
		Class: javaPackage + "TimestampRouter",
		Keys: config.Keys{
			{Name: "topic.format", Type: config.String, Default: "${topic}-${timestamp}",
				Doc: "The new topic. A record without a timestamp is an error, and database rows have none."},
			{Name: "timestamp.format", Type: config.String, Default: "yyyyMMdd", Check: parses(datepattern.Compile),
				Doc: "The `SimpleDateFormat` pattern of `${timestamp}`, in UTC."},
		},
		refine: mayBeEmpty("timestamp.format"),
		New: func(v config.Values) (Transform, error) {
			pattern, err := datepattern.Compile(v.String("timestamp.format"))
			return &timestampRouter{format: v.String("topic.format"), pattern: pattern}, err
		},
	}
}

type timestampRouter struct {
	format       string
	pattern      *datepattern.Pattern
	first, other []byte
}

func (r *timestampRouter) Apply(b *connector.Batch) error {
	if len(b.Timestamps) == 0 {
		return errors.New("TimestampRouter needs a record timestamp, and this source sets none; remove the transform, or use it on the sink")
	}
	topic := strings.ReplaceAll(r.format, "${topic}", b.Topic)
	r.first = r.pattern.Append(r.first[:0], b.Timestamps[0])
	if strings.Contains(topic, "${timestamp}") {
		for _, millis := range b.Timestamps[1:] {
			if r.other = r.pattern.Append(r.other[:0], millis); !bytes.Equal(r.other, r.first) {
				return ErrMixed
			}
		}
	}
	b.Topic = strings.ReplaceAll(topic, "${timestamp}", string(r.first))
	return nil
}
