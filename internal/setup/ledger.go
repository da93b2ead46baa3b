package setup

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/kafka"
)

var notInTopicName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// plainName makes a name fit for a topic or a folder, and keeps different names apart.
func plainName(name string) string {
	plain := notInTopicName.ReplaceAllString(name, "_")
	if plain == name && len(name) <= 100 && strings.Trim(name, ".") != "" {
		return name
	}
	return fmt.Sprintf("%.100s-%08x", plain, crc32.ChecksumIEEE([]byte(name)))
}

// LedgerTopic describes the topic of the connector's ledger. One partition keeps its records in order.
func (c *Connector) LedgerTopic() kafka.Topic {
	prefix, replication := "tidemark", -1
	if c.Worker.Distributed() {
		prefix, replication = cmp.Or(c.OwnOffsets(), c.Worker.Topic("offset").Name), c.Worker.Topic("state").Replication
	}
	return kafka.Topic{Name: cmp.Or(c.String("ledger.topic"), prefix+"-ledger-"+plainName(c.String("name"))), Partitions: 1, Replication: replication,
		Config: map[string]string{"cleanup.policy": "compact"}, Tunings: []map[string]string{
			{"segment.bytes": "134217728", "delete.retention.ms": "86400000"}, {"delete.retention.ms": "86400000"}}}
}

// CacheFolder returns where a task keeps its copy of the ledger.
func (w *Worker) CacheFolder(connector string, task int) string {
	root := w.String("ledger.cache.dir")
	if root == "" {
		home, err := os.UserCacheDir()
		if err != nil {
			home = os.TempDir()
		}
		root = filepath.Join(home, "tidemark-ledger")
	}
	// Workers on one machine may share the root.
	worker := crc32.ChecksumIEEE([]byte(w.String("listeners") + "\n" + w.String("offset.storage.file.filename")))
	return filepath.Join(root, fmt.Sprintf("%s-%08x", plainName(cmp.Or(w.String("group.id"), "standalone")), worker), fmt.Sprintf("%s-%d", plainName(connector), task))
}

// CachedTasks returns those of a connector's tasks that have such a folder.
func (w *Worker) CachedTasks(connector string) (tasks []int) {
	root, first := filepath.Split(w.CacheFolder(connector, 0))
	folders, _ := os.ReadDir(root) // Most workers have none.
	for _, folder := range folders {
		number, ours := strings.CutPrefix(folder.Name(), strings.TrimSuffix(first, "0"))
		if task, err := strconv.Atoi(number); ours && err == nil {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// CheckLedger fails if a ledger's topic has records beyond its first partition, which is all that it uses.
func CheckLedger(topic string, ends []int64) error {
	if len(ends) > 1 && slices.Max(ends[1:]) > 0 {
		return fmt.Errorf("topic %s has records in several partitions, so their order is lost; unless the connector sends deltas, stop it and delete its ledger topic", topic)
	}
	return nil
}

// DoubtLedger takes a fault of the ledger's topic. If the user has named that topic, it may be someone's data,
// which the fault's remedy would destroy.
func (c *Connector) DoubtLedger(err error) error {
	name := c.String("ledger.topic")
	if name == "" {
		return err
	}
	return fmt.Errorf("ledger.topic: topic %s may not be a ledger at all; if it holds other data, leave it as it is and change ledger.topic. If it is a ledger: %w", name, err)
}
