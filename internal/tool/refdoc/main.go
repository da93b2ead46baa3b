// Refdoc prints docs/configuration.md from the key definitions.
package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/kafka/clientprops"
	"github.com/tidemark/tidemark/runtime"
)

func main() { fmt.Print(render()) }

type page struct{ strings.Builder }

func render() string {
	classes := plugins.All(nil)
	var p page
	p.WriteString(`# Configuration

<!-- Generated from the key definitions by "make docs". -->

Values are trimmed, lists are split on commas, and choices ignore letter case. A key that is not
listed here is reported, with the closest listed key. Files may be UTF-8, UTF-16 with a byte-order
mark, or Latin-1.
`)
	p.section("## Worker", "Settings come from the properties file, and `CONNECT_*` variables override them. In a variable's name, `_` stands for a dot, `__` for an underscore and `___` for a dash. "+
		"[Debezium's variables](operations.md#container-image) work too. "+
		"The worker's own Kafka clients take the connection and security keys of [Kafka clients](#kafka-clients) without a prefix. "+
		"A Java worker's `metrics.*` and the like are accepted and have no effect, and its `plugin.path` is searched only for JDBC drivers.", runtime.WorkerKeys())
	p.section("### For its JDBC connectors", "The `late.*` keys set the defaults of all of the worker's connectors.", classes.Connectors[0].WorkerKeys)
	p.section("## Every connector", "", runtime.ConnectorKeys())
	p.section("## JDBC source", "`"+classes.Connectors[0].Class+"` or `"+classes.Connectors[1].Class+"`.", classes.Connectors[0].Keys)
	urls := jdbc.URLKeys()
	for _, name := range slices.Sorted(maps.Keys(urls)) {
		p.section("### URL properties: "+name, "", urls[name])
	}
	p.section("## Converters", "Keys go under `key.converter.`, `value.converter.` or `header.converter.`.", nil)
	for _, c := range classes.Converters {
		p.class(c.Class, c.Keys)
	}
	p.section("## Transforms", "Keys go under `transforms.<alias>.`. A class that ends in `$Key` has a twin that ends in `$Value`, with the same keys.", nil)
	for _, t := range classes.Transforms {
		if !strings.HasSuffix(t.Class, "$Value") {
			p.class(t.Class, t.Keys)
		}
	}
	p.section("## Predicates", "Keys go under `predicates.<alias>.`.", nil)
	for _, t := range classes.Predicates {
		p.class(t.Class, t.Keys)
	}
	p.section("## Kafka clients", "Java's client properties, under `producer.`, `admin.`, `consumer.` and their `override.` forms. Only the properties listed here reach the client. "+
		"Producers start from Connect's presets, not the defaults below: `acks=all`, no idempotence, one request in flight and no delivery time-out.", clientprops.Keys())
	return p.String()
}

func (p *page) class(class string, keys config.Keys) {
	p.section("### "+class[strings.LastIndexByte(class, '.')+1:], "`"+class+"`", keys)
}

func (p *page) section(heading, text string, keys config.Keys) {
	p.WriteString("\n" + heading + "\n")
	if text != "" {
		p.WriteString("\n" + text + "\n")
	}
	if len(keys) == 0 {
		return
	}
	p.WriteString("\n| Key | Default | Meaning |\n|---|---|---|\n")
	for _, k := range keys {
		value, doc := "", k.Doc
		if k.Required {
			value = "required"
		} else if k.Default != "" {
			value = "`" + k.Default + "`"
		}
		if len(k.Choices) > 0 {
			doc += " One of `" + strings.Join(k.Choices, "`, `") + "`."
		}
		fmt.Fprintf(p, "| `%s` | %s | %s |\n", k.Name, value, strings.ReplaceAll(strings.TrimSpace(doc), "|", `\|`))
	}
}
