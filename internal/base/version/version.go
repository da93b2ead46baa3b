// Package version identifies this build.
package version

import "runtime/debug"

// Release is Tidemark's own version.
const Release = "0.1.0"

// Connect is the version that the REST API reports. Clients decide by its first two numbers which
// routes they may use, so it starts with the Kafka release whose API we follow.
const Connect = "3.9.0-tidemark-" + Release

// Commit returns the revision that was built, or "unknown".
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				return s.Value
			}
		}
	}
	return "unknown"
}
