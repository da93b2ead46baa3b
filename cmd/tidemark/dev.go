package main

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/command/embedded"
	"github.com/tidemark/tidemark/internal/command/terminal"
	"github.com/tidemark/tidemark/runtime"
)

func devCommand() *cobra.Command {
	var servers embedded.Options
	var restPort int
	var format logFormat
	var mirroring mirrorFlags
	command := &cobra.Command{
		Use:   "dev [JDBC_URL] [CONNECTOR_FILE...]",
		Short: "Run a worker with an embedded broker and registry, against your own database",
		Long: `Run a broker, a Schema Registry and a worker in one process, on loopback. Given a JDBC URL, mirror
that database, with the connector that init prints.

Records are Avro unless a connector says otherwise. Whatever registry or Kafka cluster a connector
file names, the embedded ones are used, so a production file is safe to try. Under capture=log, a
PostgreSQL slot has a name of its own, and goes when dev ends. A default port that is taken gives way
to a free one.

Exit codes: 0 stopped cleanly; 2 wrong settings, or a file could not be read; 3 could not start.`,
		Example: `  tidemark dev jdbc:postgresql://localhost/shop --user reader
  tidemark dev orders.json
  tidemark tail db-orders    # in another terminal`,
		RunE: func(command *cobra.Command, args []string) error {
			files := slices.DeleteFunc(slices.Clone(args), isURL)
			urls := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !isURL(arg) })
			if len(urls) > 1 {
				return errors.New("give one URL; for more databases, write their connectors with init")
			}
			if len(urls) == 0 && mirroring != (mirrorFlags{}) {
				return errors.New("--name, --user and --password need a JDBC URL")
			}
			// Variables may tune the worker, but not point it at another cluster.
			o := runtime.Options{Settings: usualProviders()}
			maps.Copy(o.Settings, config.FromEnvironment(os.Environ()))
			o.Logger = format.logger(command, o.Settings)
			var err error
			if o.Connectors, err = readConnectors(files, o.Logger.Warn); err != nil {
				return err
			}
			var m mirror
			if len(urls) > 0 {
				if m, err = mirroring.survey(command.Context(), urls[0]); err != nil {
					return err
				}
				c, err := m.forThisProcess(o.Logger.Warn)
				if err != nil {
					return withCode(exitFailed, err)
				}
				o.Connectors = append(o.Connectors, c)
			}
			for flag, port := range map[string]*int{"port": &restPort, "kafka-port": &servers.KafkaPort, "registry-port": &servers.RegistryPort} {
				if !command.Flags().Changed(flag) && isTaken(*port) {
					*port = 0
				}
			}
			running, err := embedded.Start(servers)
			if err != nil {
				return withCode(exitFailed, err)
			}
			defer running.Close()

			localize(o.Settings, running)
			maps.Copy(o.Settings, running.Worker())
			o.Settings["jdbc.temporary.slots"] = "true"
			o.Settings["listeners"] = "http://127.0.0.1:" + strconv.Itoa(restPort)
			for _, c := range o.Connectors {
				localize(c.Settings, running)
			}
			o.Ready = func(url string) {
				command.SetOut(os.Stdout)
				command.Printf("Kafka     %s\nRegistry  %s\nConnect   %s\n\n", running.Bootstrap, running.RegistryURL, url)
				command.Printf("Read a topic:  tidemark tail TOPIC --bootstrap-server %s --registry %s\n", running.Bootstrap, running.RegistryURL)
				command.Printf("See progress:  tidemark status --url %s\n", url)
				command.Printf("Status page:   %s/ui/\n", url)
				command.Print(m.topics(running))
			}
			return runWorker(command.Context(), o)
		},
	}
	command.Flags().IntVar(&restPort, "port", 8083, "port of the REST API")
	command.Flags().IntVar(&servers.KafkaPort, "kafka-port", 9092, "port of the broker")
	command.Flags().IntVar(&servers.RegistryPort, "registry-port", 8081, "port of the registry")
	command.Flags().StringVar(&servers.Dir, "data", "", "folder that keeps topics, schemas and offsets between runs (default: memory)")
	format.addFlag(command)
	mirroring.add(command)
	return command
}

// forThisProcess returns the connector, and sets the variables that it refers to, so that the REST API shows
// no secret. Their names are not init's, which the files beside it may use.
func (m mirror) forThisProcess(warn func(message string, args ...any)) (config.Connector, error) {
	c := config.Connector{Name: m.name, Settings: map[string]string{"name": m.name}}
	if err := m.Problems.Err(); err != nil {
		return c, fmt.Errorf("%w; tidemark init says more", err)
	}
	for _, p := range m.Problems {
		warn(p.String())
	}
	settings, variables := m.withReferences("TIDEMARK_DEV_")
	for _, s := range settings {
		c.Settings[s.Key] = s.Value
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return c, err
		}
	}
	return c, nil
}

// topics says where the tables go. It is empty if there is no mirror.
func (m mirror) topics(servers *embedded.Servers) string {
	const shown = 20
	if len(m.Tables) == 0 {
		return ""
	}
	var s strings.Builder
	fmt.Fprintf(&s, "\nThe connector %s mirrors %d table(s). Each topic appears with its first row:\n", m.name, len(m.Tables))
	for _, t := range m.Tables[:min(len(m.Tables), shown)] {
		if t.Err != nil {
			fmt.Fprintf(&s, "  %s\n", terminal.Escape(fmt.Sprintf("%s cannot be read: %v", t.Name, t.Err)))
			continue
		}
		fmt.Fprintf(&s, "  tidemark tail %s -b %s -r %s\n", t.Topic, servers.Bootstrap, servers.RegistryURL)
	}
	if more := len(m.Tables) - shown; more > 0 {
		fmt.Fprintf(&s, "  and %d more, which tidemark init --json lists\n", more)
	}
	return s.String()
}

func isTaken(port int) bool {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	return err != nil || listener.Close() != nil
}

// localize points settings at the embedded servers, and drops what concerns any others.
func localize(settings map[string]string, servers *embedded.Servers) {
	for key := range settings {
		_, converterKey, _ := strings.Cut(key, ".converter.")
		switch first, _, _ := strings.Cut(key, "."); {
		case converterKey == "schema.registry.url":
			settings[key] = servers.RegistryURL
		case strings.HasPrefix(key, "topic.creation.") && strings.HasSuffix(key, ".replication.factor"):
			settings[key] = "1"
		case first == "producer", first == "admin", first == "consumer", first == "security", first == "sasl", first == "ssl",
			strings.HasPrefix(converterKey, "schema.registry."), strings.Contains(converterKey, "auth."), strings.HasPrefix(converterKey, "proxy."):
			delete(settings, key)
		}
	}
}
