package main

import (
	"maps"
	"os"
	"slices"

	"github.com/tidemark/tidemark/config"
)

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// debeziumVariables gives the setting of each variable of Debezium's image.
func debeziumVariables() map[string]string {
	return map[string]string{
		"BOOTSTRAP_SERVERS": "bootstrap.servers", "GROUP_ID": "group.id", "CONFIG_STORAGE_TOPIC": "config.storage.topic",
		"OFFSET_STORAGE_TOPIC": "offset.storage.topic", "STATUS_STORAGE_TOPIC": "status.storage.topic",
		"KEY_CONVERTER": "key.converter", "VALUE_CONVERTER": "value.converter",
		"OFFSET_FLUSH_INTERVAL_MS": "offset.flush.interval.ms", "OFFSET_FLUSH_TIMEOUT_MS": "offset.flush.timeout.ms",
		"SHUTDOWN_TIMEOUT": "task.shutdown.graceful.timeout.ms", "REST_PORT": "rest.port", "LOG_LEVEL": "log4j.root.loglevel",
		"ADVERTISED_HOST_NAME": "rest.advertised.host.name", "ADVERTISED_PORT": "rest.advertised.port",
	}
}

func debeziumDefaults() map[string]string {
	return map[string]string{"group.id": "1", "status.storage.topic": "connect-status", "key.converter": jsonConverter, "value.converter": jsonConverter,
		"config.storage.replication.factor": "1", "offset.storage.replication.factor": "1", "status.storage.replication.factor": "1"}
}

// addDebezium takes the variables of Debezium's image. Their names are common, so they count only for a worker
// that has no other place for its offsets. It warns where that image would have put its default over a setting.
func addDebezium(settings map[string]string) (warnings config.Problems) {
	isMeant := os.Getenv("CONFIG_STORAGE_TOPIC") != "" || os.Getenv("OFFSET_STORAGE_TOPIC") != ""
	isComplete := settings["offset.storage.topic"] != "" && settings["config.storage.topic"] != "" || settings["offset.storage.file.filename"] != ""
	if !isMeant || isComplete {
		return nil
	}
	variables, defaults := debeziumVariables(), debeziumDefaults()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		key := variables[name]
		if value := os.Getenv(name); value != "" {
			settings[key] = value
		} else if settings[key] != "" && defaults[key] != "" && settings[key] != defaults[key] {
			warnings.Warnf(key, "is taken as it is set, but without %s Debezium's image would use %s; set %[1]s to what the Java worker used", name, defaults[key])
		}
	}
	for key, value := range defaults {
		if settings[key] == "" {
			settings[key] = value
		}
	}
	return warnings
}
