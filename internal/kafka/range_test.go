package kafka

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRangesFollowALeaderAndReportWhatCannotBeRead(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, "t"), kfake.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, errClient := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"))
	r, err := NewRanges(Properties{"bootstrap.servers": cluster.ListenAddrs()[0]})
	if err = errors.Join(errClient, err); err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	defer r.Close()
	for _, value := range []string{"a", "b", "c"} {
		if err := client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	var before kadm.Offsets
	before.AddOffset("t", 0, 1, -1)
	if _, err := kadm.NewClient(client).DeleteRecords(t.Context(), before); err != nil {
		t.Fatal(err)
	}
	for topic, want := range map[string]string{"t": "[1] [3] <nil>", "absent": "[] [] <nil>"} {
		if got := fmt.Sprint(r.Bounds(t.Context(), topic)); got != want {
			t.Errorf("%s: got %s, want %s", topic, got, want)
		}
	}

	if err := cluster.MoveTopicPartition("t", 0, 1-cluster.LeaderFor("t", 0)); err != nil {
		t.Fatal(err)
	}
	read := ""
	visit := func(m *Message) error { read += string(m.Value); return nil }
	if next, err := r.Fetch(t.Context(), "t", 0, 1, visit); next != 3 || read != "bc" || err != nil {
		t.Errorf("read %q up to %d: %v", read, next, err)
	}
	if _, err := r.Fetch(t.Context(), "t", 0, 0, visit); !errors.Is(err, ErrTrimmed) {
		t.Errorf("got %v", err)
	}
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.TopicAuthorizationFailed.Code}}}}
		return response, nil, true
	})
	if _, err := r.Fetch(t.Context(), "t", 0, 1, visit); err == nil || !strings.Contains(err.Error(), "allow Read") {
		t.Errorf("got %v", err)
	}
}
