package testrig

import (
	"fmt"
	"os"
	"strconv"
)

type derby struct{}

const derbySettings = `derby.connection.requireAuthentication=true
derby.authentication.provider=BUILTIN
derby.database.sqlAuthorization=true
derby.user.%s=%s
derby.user.%s=%s
derby.locks.deadlockTimeout=2
derby.locks.waitTimeout=5
`

func (derby) scheme() string { return "derby" }

func (derby) prepare(p *process) error {
	settings := fmt.Appendf(nil, derbySettings, jdbcOwner, ownerPassword(p), jdbcReader, readerPassword(p))
	if err := os.WriteFile(p.path("derby.properties"), settings, 0o600); err != nil {
		return err
	}
	return javaServer(p, "org.apache.derby.drda.NetworkServerControl", "start", "-h", loopback, "-p", strconv.Itoa(p.Port))
}

func (derby) create(p *process, name string) (string, error) {
	url := fmt.Sprintf("jdbc:derby://%s/%s", p.Address(), name)
	return url, asOwner(p, url+";create=true").exec("CREATE SCHEMA AUTHORIZATION " + jdbcReader)
}

func (derby) release(p *process, url string) {
	_ = asOwner(p, url+";shutdown=true").exec() // Derby reports even a successful shutdown as an error.
}
