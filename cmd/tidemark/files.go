package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/restauth"
)

// readWorker returns a worker's settings: those of a file, if there is one, and over them the
// variables of Confluent's image or Debezium's.
func readWorker(path string) (map[string]string, error) {
	settings, _, err := readWorkerWarning(path)
	return settings, err
}

func readWorkerWarning(path string) (settings map[string]string, warnings config.Problems, err error) {
	if settings, err = readProperties(path); err != nil {
		return nil, nil, err
	}
	maps.Copy(settings, config.FromEnvironment(os.Environ()))
	warnings = addDebezium(settings)
	// A Java worker is told of its JAAS file by a system property, of which the last one counts.
	options := os.Getenv("JAVA_TOOL_OPTIONS") + " " + os.Getenv("KAFKA_OPTS") + " " + os.Getenv("EXTRA_ARGS")
	if path := restauth.FromJavaOptions(options); path != "" && settings[restauth.LoginConfigKey] == "" {
		settings[restauth.LoginConfigKey] = path
	}
	return settings, warnings, nil
}

// readWorkerOrUsual is readWorker for a command that can do without the file.
func readWorkerOrUsual(path string) (map[string]string, error) {
	given, err := readWorker(path)
	if err != nil || path != "" {
		return given, err
	}
	settings := usualProviders()
	settings["value.converter"] = jsonConverter
	maps.Copy(settings, given)
	return settings, nil
}

// readProperties reads a file, if there is a path.
func readProperties(path string) (map[string]string, error) {
	if path == "" {
		return map[string]string{}, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, withCode(exitSettings, err)
	}
	settings, err := config.ParseProperties(data)
	if err != nil {
		return nil, withCode(exitSettings, fmt.Errorf("%s: %w", path, err))
	}
	return settings, nil
}

// isConnectorFile tells a connector's file from a worker's, by its content.
func isConnectorFile(path string) bool {
	data, _ := os.ReadFile(path) // Whoever reads it next reports that.
	c, err := config.ParseConnector(data)
	return c.Settings["connector.class"] != "" || err != nil && strings.Contains(string(data), "connector.class")
}

// readConnector reads a connector's file. One without a name is named after the file, with a warning.
func readConnector(path string) (c config.Connector, problems config.Problems, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return c, nil, withCode(exitSettings, err)
	}
	if c, err = config.ParseConnector(data); err != nil {
		return c, nil, withCode(exitSettings, fmt.Errorf("%s: %w", path, err))
	}
	if c.Name == "" {
		c.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		problems.Warnf("name", "is not set, so the connector is named %s after its file; offsets belong to the name, so set it to take over from another worker", c.Name)
	}
	c.Settings["name"] = c.Name
	return c, problems, nil
}

// namesFile reports whether an argument names a file, or is plainly meant to. With --url it never does.
func namesFile(command *cobra.Command, argument string) bool {
	if command.Flags().Changed("url") {
		return false
	}
	if found, err := os.Stat(argument); err == nil && !found.IsDir() {
		return true
	}
	extension := filepath.Ext(argument)
	return extension == ".json" || extension == ".properties" || filepath.Base(argument) != argument
}

// readConnectors reads several, and logs their warnings.
func readConnectors(paths []string, warn func(message string, args ...any)) ([]config.Connector, error) {
	connectors := make([]config.Connector, len(paths))
	for i, path := range paths {
		c, problems, err := readConnector(path)
		if err != nil {
			return nil, err
		}
		for _, p := range problems {
			warn(p.String(), "file", path)
		}
		connectors[i] = c
	}
	return connectors, nil
}

// usualProviders declares Kafka's three providers under their usual aliases, for the commands that
// run without a worker's file.
func usualProviders() map[string]string {
	const prefix = "org.apache.kafka.common.config.provider."
	return map[string]string{
		"config.providers":                 "file,dir,directory,env",
		"config.providers.file.class":      prefix + "FileConfigProvider",
		"config.providers.dir.class":       prefix + "DirectoryConfigProvider",
		"config.providers.directory.class": prefix + "DirectoryConfigProvider",
		"config.providers.env.class":       prefix + "EnvVarConfigProvider",
	}
}
