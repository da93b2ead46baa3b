package bridge

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// The worker's keys.
const (
	driversKey    = "jdbc.drivers"
	pluginPathKey = "plugin.path"
	allowKey      = "jdbc.bridge.allow"
	propertiesKey = "jdbc.bridge.allow.properties"
	javaKey       = "jdbc.bridge.java"
	heapKey       = "jdbc.bridge.heap.mb"
	systemPrefix  = "jdbc.bridge.system."
)

// patience is how long the JVM may be silent. A collection of its whole heap takes a fraction of that.
const patience = 20 * time.Second

// WorkerKeys defines the settings that the bridge takes from its worker. No connector can set them.
func WorkerKeys() config.Keys {
	return config.Keys{
		{Name: driversKey, Type: config.List, Doc: "The jars of [JDBC drivers](bridge.md), or folders to search for them. By default, `plugin.path`."},
		{Name: allowKey, Type: config.List, Default: "oracle,sqlserver,jtds,db2,as400,derby,sybase,sap,vertica,firebirdsql,firebird,h2",
			Doc: "The URL schemes that may use the drivers in `jdbc.drivers`. A longer prefix, such as `h2:file`, allows the URLs that begin with it, " +
				"even for an embedded engine. Listing a built-in database makes Tidemark read it through its JDBC driver instead."},
		{Name: propertiesKey, Type: config.List, Doc: "Driver properties that connectors may set, even though their names suggest that they load code or open files."},
		{Name: javaKey, Type: config.String, Doc: "The `java` program of a JDK, version 11 or later. By default, the one in `JAVA_HOME` or on the `PATH`."},
		{Name: heapKey, Type: config.Int, Default: "512", Check: config.AtLeast(32), Doc: "The maximum heap of the Java process that runs the drivers. One BLOB or CLOB may take up to a tenth of it."},
		{Name: systemPrefix + "*", Type: config.String, Doc: "A system property for the drivers, such as `javax.net.ssl.trustStore`."},
	}
}

// Bridge is a worker's way to its JDBC drivers. It starts nothing until a connection is made.
type Bridge struct {
	machine *jvm.Machine
	// places holds jars and folders.
	places []string
	policy policy
}

// New takes a worker's settings, whose problems the worker reports.
func New(worker map[string]string) *Bridge {
	values, _ := append(WorkerKeys(), config.Key{Name: pluginPathKey, Type: config.List}).Parse(worker)
	b := &Bridge{places: values.List(driversKey), policy: policy{allowed: values.List(allowKey), trusted: values.List(propertiesKey)}}
	if len(b.places) == 0 {
		b.places = values.List(pluginPathKey)
	}
	b.machine = jvm.New(jvm.Options{Java: values.String(javaKey), HeapMB: values.Int(heapKey), System: config.Under(worker, systemPrefix), Patience: patience})
	return b
}

// Claims reports whether the worker lists a URL scheme, which is in lower case.
func (b *Bridge) Claims(scheme string) bool {
	return slices.ContainsFunc(b.policy.allowed, func(entry string) bool {
		name, _ := cutScheme(entry)
		return name == scheme
	})
}

// Driver returns the one for a URL of some scheme, and a dialect.name that may be empty.
func (b *Bridge) Driver(scheme, javaDialect string) dialect.Driver {
	v := vendorOf(scheme)
	p, isNamed := profiles()[javaDialect]
	if !isNamed || javaDialect == v.profile.javaDialect {
		p = v.profile
	}
	open := func(s dialect.Settings) (dialect.Database, config.Problems) { return b.open(v, p, s) }
	return dialect.Driver{Name: v.name, JavaDialect: cmp.Or(p.javaDialect, genericDialect), ReadsDirty: true, OpenForeign: open}
}

// Rest ends the JVM without waiting for it to be idle, unless it has a connection.
func (b *Bridge) Rest() { b.machine.Rest() }
