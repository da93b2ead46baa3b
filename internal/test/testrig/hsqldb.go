package testrig

import (
	"fmt"
	"strconv"
)

type hsqldb struct{}

func (hsqldb) scheme() string { return "hsqldb" }

func (hsqldb) prepare(p *process) error {
	return javaServer(p, "org.hsqldb.server.Server", "--address", loopback, "--port", strconv.Itoa(p.Port), "--remote_open", "true")
}

func (hsqldb) create(p *process, name string) (string, error) {
	// A lock file would keep a killed server from starting for some seconds.
	file := "file:" + p.path(name) + ";hsqldb.lock_file=false"
	err := asOwner(p, "jdbc:hsqldb:"+file).exec(
		"SET DATABASE TRANSACTION CONTROL MVCC",
		"SET FILES WRITE DELAY FALSE", // Otherwise a kill loses the last commits.
		fmt.Sprintf("CREATE USER %s PASSWORD '%s'", jdbcReader, readerPassword(p)),
		"SHUTDOWN",
	)
	if err != nil {
		return "", err
	}
	// The running server learns of the database from a URL, and a restarted one from its arguments.
	p.mu.Lock()
	number := strconv.Itoa(len(p.argv))
	p.argv = append(p.argv, "--database."+number, file, "--dbname."+number, name)
	p.mu.Unlock()
	url := fmt.Sprintf("jdbc:hsqldb:hsql://%s/%s", p.Address(), name)
	return url, asOwner(p, url+";"+file).exec()
}

func (hsqldb) release(p *process, url string) {
	_ = asOwner(p, url).exec("SHUTDOWN IMMEDIATELY") // It ends the connection that would bring the answer.
}
