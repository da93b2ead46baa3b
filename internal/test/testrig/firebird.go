package testrig

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

type firebird struct{}

// With only the engine as provider, a file that cannot be opened is not looked for on another server.
const firebirdSettings = `Providers = Engine12
ServerMode = Super
RemoteBindAddress = %s
RemoteServicePort = %d
SecurityDatabase = %[3]s/security.fdb
DatabaseAccess = Restrict %[3]s
`

// Debian's build looks for plugins in a fixed folder. FIREBIRD_BOOT_BUILD would move that too, but it
// gives every account all rights.
const firebirdPlugins = `Plugin = Engine12 {
	Module = %[1]s/plugins/libEngine12.so
}
Plugin = Srp {
	Module = %[1]s/plugins/libSrp.so
}
`

const firebirdSetup = `CREATE DATABASE '%[1]s/security.fdb';
CREATE USER %[2]s PASSWORD '%[3]s';
CREATE USER %[4]s PASSWORD '%[5]s';
COMMIT;
CREATE DATABASE '%[1]s/empty.fdb' USER '%[2]s' DEFAULT CHARACTER SET UTF8;
COMMIT;
`

func (firebird) scheme() string { return "firebirdsql" }

func (firebird) prepare(p *process) error {
	root, err := fetched("firebird")
	if err != nil {
		return err
	}
	modules, _ := filepath.Glob(filepath.Join(root, "usr/lib/*/firebird/3.0"))
	if len(modules) == 0 {
		return fmt.Errorf("%s has no Firebird modules; remove it and run scripts/fetch.sh", root)
	}
	p.env = []string{libraryPath(root), "FIREBIRD_MSG=" + modules[0]}
	for _, variable := range []string{"FIREBIRD", "FIREBIRD_LOCK", "FIREBIRD_TMP"} {
		p.env = append(p.env, variable+"="+p.dir)
	}
	p.argv = []string{filepath.Join(root, "usr/sbin/firebird")}
	// On a busy machine Firebird can start without the thread that shuts it down (FirebirdSQL/firebird#8380).
	// Its own guardian also follows up with a kill.
	p.grace = 10 * time.Second
	plugins := fmt.Appendf(nil, firebirdPlugins, modules[0])
	if err := os.WriteFile(p.path("plugins.conf"), plugins, 0o600); err != nil {
		return err
	}
	settings := fmt.Appendf(nil, firebirdSettings, loopback, p.Port, p.dir)
	if err := os.WriteFile(p.path("firebird.conf"), settings, 0o600); err != nil {
		return err
	}
	setup := fmt.Appendf(nil, firebirdSetup, p.dir, jdbcOwner, ownerPassword(p), jdbcReader, readerPassword(p))
	if err := os.WriteFile(p.path("setup.sql"), setup, 0o600); err != nil {
		return err
	}
	_, isql, err := debianRoot("firebird", "usr/bin/isql-fb")
	if err != nil {
		return err
	}
	return p.run(isql, "-quiet", "-bail", "-user", "SYSDBA", "-input", "setup.sql")
}

func (firebird) create(p *process, name string) (string, error) {
	file := name + ".fdb"
	url := fmt.Sprintf("jdbc:firebirdsql://%s/%s?encoding=UTF8", p.Address(), file)
	return url, p.run("cp", "empty.fdb", file)
}

// Firebird closes a database with its last connection.
func (firebird) release(*process, string) {}
