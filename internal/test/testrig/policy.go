package testrig

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

//go:embed Floors.java
var floors []byte

// TopicFloors gives a broker a policy that refuses to create a topic with a setting below a floor, as hosted clusters do.
func TopicFloors(t testing.TB, least map[string]string) Option {
	t.Helper()
	dir := tempDir(t)
	source := filepath.Join(dir, "Floors.java")
	check(t, os.WriteFile(source, floors, 0o600))
	compile := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", KafkaClasspath(t), source)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("javac, which comes with a JDK: %v\n%s", err, out)
	}
	return func(o *options) {
		o.plugins, o.settings["create.topic.policy.class.name"] = dir, "Floors"
		for key, floor := range least {
			o.settings["floor."+key] = floor
		}
	}
}
