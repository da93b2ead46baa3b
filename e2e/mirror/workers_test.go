package mirror

import (
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
)

func TestEveryKindOfWorkerRunsAMirror(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tasks             int
		worker, connector []string
	}{
		"three tasks": {tasks: 3, connector: []string{"tasks.max", "3"}},
		"exactly-once": {tasks: 1, worker: []string{"exactly.once.source.support", "enabled"},
			connector: []string{"exactly.once.support", "required"}},
		"standalone": {tasks: 1, worker: []string{"group.id", "", "config.storage.topic", "", "offset.storage.topic", "", "status.storage.topic", "",
			"offset.storage.file.filename", filepath.Join(t.TempDir(), "offsets")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := quickSite(t, postgres(), eachMethod)
			s.Settings, s.connector = s.Settings.With(c.worker...), s.connector.With(c.connector...)
			if s.Settings["group.id"] == "" {
				s.Files = []string{harness.WriteFile(t, "c.properties", s.connector.With("name", "c").Properties())}
				s.Start(t)
			} else {
				s.begin()
			}
			s.settle()
			s.AwaitTasks(t, "c", c.tasks, "RUNNING")
			equal(t, "tables in the status", len(s.Progress(t, "c").Tables), 5)

			s.Stop(t)
			s.exec("DROP TABLE maintained; ALTER TABLE named ADD COLUMN extra INT NOT NULL DEFAULT 1;")
			s.Start(t)
			s.settle()
			s.exec(changeEach + "ALTER TABLE numbered ALTER v TYPE BIGINT; CREATE TABLE added (id INT PRIMARY KEY); INSERT INTO added VALUES (1);")
			s.settle()
			equal(t, "markers of the dropped table", s.markerTypes("maintained"), []string{"dropped"})
			equal(t, "records of swept", len(s.records("swept")), 4)
			equal(t, "starts of tasks", s.taskStarts(), 2*c.tasks)
		})
	}
}
