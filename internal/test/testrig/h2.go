package testrig

import (
	"fmt"
	"strconv"
)

// h2Durable ends the owner's URL, so that a kill loses no commit. H2 forgets the setting whenever it
// opens a database, and refuses it from the reader.
const h2Durable = ";WRITE_DELAY=0"

type h2 struct {
	mode string // The end of the URL.
}

func (h2) scheme() string { return "h2" }

func (h2) prepare(p *process) error {
	return javaServer(p, "-Dh2.bindAddress="+loopback, "org.h2.tools.Server", "-tcp", "-tcpPort", strconv.Itoa(p.Port), "-baseDir", p.dir)
}

// create writes the file directly, so that the server can refuse a database that does not exist.
func (h h2) create(p *process, name string) (string, error) {
	createReader := fmt.Sprintf("CREATE USER %s PASSWORD '%s'", jdbcReader, readerPassword(p))
	err := asOwner(p, "jdbc:h2:"+p.path(name)+h.mode).exec(createReader)
	return fmt.Sprintf("jdbc:h2:tcp://%s/%s%s", p.Address(), name, h.mode), err
}

// H2 closes a database with its last connection.
func (h2) release(*process, string) {}
