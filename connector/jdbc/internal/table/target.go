package table

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
)

// Target is a table, a view or the query, and the names that follow from it.
type Target struct {
	// Listed is zero for the query.
	Listed dialect.Table
	// Name is for messages, and From is what follows FROM. Topic is the one before any transform.
	Name, From, Topic, SchemaName string
	// Partitions holds where its offset is stored, and then where older Java releases stored it.
	Partitions []connector.Partition
}

// QueryTarget returns the target of a connector's query.
func QueryTarget(s *settings.Connector) Target {
	from := nest(s, s.Query.Text.SQL, dialect.QueryAlias)
	return Target{Name: "query", From: from, Topic: s.Tables.TopicPrefix, Partitions: []connector.Partition{{"query": "query"}}}
}

// TargetOf returns the target of a table or view.
func TargetOf(s *settings.Connector, listed dialect.Table) Target {
	syntax, named := s.Database.Syntax(), listed
	if s.Tables.Unquoted && !s.Auto {
		named.Name = syntax.Fold(named.Name)
	}
	t := Target{Listed: listed, Name: listed.String(), From: syntax.Table(listed), Topic: s.Tables.Topic(named), SchemaName: named.Name}
	if s.Auto {
		t.SchemaName = recordName(named.Name)
	}
	// Two schemas may then have a table of one name, so no offset can go by that alone.
	bySchema := s.Auto || strings.Contains(s.Tables.Template, "{schema}")
	if !s.Tables.Qualified && !bySchema {
		named.Outer, named.Namespace = "", ""
	}
	if s.Mode != settings.Bulk || bySchema {
		t.Partitions = append(t.Partitions, connector.Partition{"protocol": "1", "table": named.String()})
		if listed.Catalog != "" {
			t.Partitions = append(t.Partitions, connector.Partition{"protocol": "1", "table": listed.Catalog + "." + named.String()})
		}
	}
	if !bySchema {
		t.Partitions = append(t.Partitions, connector.Partition{"table": named.Name})
	}
	return t
}

// recordName mends what scrubbing leaves wrong in the name of an Avro record: a dot, or the name of a type.
func recordName(table string) string {
	if slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, table) {
		return table + "_"
	}
	return strings.ReplaceAll(table, ".", "_")
}

// StoredOffset returns the first offset that is stored under one of some partitions, or nil.
func StoredOffset(partitions []connector.Partition, stored func(connector.Partition) json.RawMessage) json.RawMessage {
	for _, p := range partitions {
		if offset := stored(p); offset != nil {
			return offset
		}
	}
	return nil
}
