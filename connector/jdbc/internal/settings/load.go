package settings

import (
	"fmt"
	"runtime"

	"github.com/tidemark/tidemark/config"
)

// Each connection of a load holds a page. politeConnections bounds the default, which no DBA has agreed to.
const mostConnections, politeConnections = 16, 4

// Load says how a table with many rows to send is read.
type Load struct {
	Connections int
	// ByKey is set if a first load goes in key order, and OrderGiven if the user has said which it is.
	ByKey, OrderGiven bool
}

func loadKeys() config.Keys {
	return config.Keys{
		{Name: "load.order", Type: config.String, Default: "cursor", Choices: []string{"cursor", "key"},
			Doc: "In a timestamp mode, `key` reads a table's first load in primary key order. That costs the database less, and needs no index on the timestamp."},
		{Name: "load.connections", Type: config.Int, Check: config.AtLeast(1),
			Doc: fmt.Sprintf("How many connections may read one table's first load or backlog at once, up to %d. The default is one for each of the worker's cores, up to %d.", mostConnections, politeConnections)},
	}
}

func (p *parser) load() {
	c := p.c
	c.Load = Load{Connections: min(runtime.GOMAXPROCS(0), politeConnections), ByKey: p.String("load.order") == "key", OrderGiven: !p.written("load.order", "")}
	if p.Has("load.connections") {
		c.Load.Connections = max(min(p.Int("load.connections"), mostConnections), 1)
	}
	if p.Int("load.connections") > mostConnections {
		p.Warnf("load.connections", "is reduced to %d, which is the most connections that one table can keep busy", mostConnections)
	}
	if c.Load.OrderGiven && c.Mode == Bulk {
		p.Warnf("load.order", "has no effect in bulk mode, which reads a large table in key order if it can")
	}
}
