// Package javatest lets a test ask a real JVM what Java does.
package javatest

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// Run launches a Java source file with Apache Kafka's jars, in UTC and US English. It writes one
// question a line to the program and returns its answers, also one a line. It skips under -short.
func Run(t testing.TB, source string, questions []string, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "java", append([]string{
		"-cp", testrig.KafkaClasspath(t), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=UTC",
		"-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", source,
	}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(questions, "\n")+"\n"), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("java %s: %v\n%s", source, err, &stderr)
	}
	answers := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	if len(answers) != len(questions) {
		t.Fatalf("java %s gave %d answers to %d questions\n%s", source, len(answers), len(questions), &stderr)
	}
	return answers
}
