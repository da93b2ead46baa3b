// Package survey is how a command has a source draft the mirror of a database, and say how that would fare.
package survey

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/config"
)

// Source is a connector.Source that can mirror a database.
type Source interface {
	// Draft writes the connector, without touching the network.
	Draft(Request) (Draft, config.Problems)
	// Survey looks at the database of a draft's settings. An error means that it could not be asked.
	Survey(ctx context.Context, settings map[string]string) (Findings, error)
}

// Login is an account. Either part may be empty.
type Login struct{ User, Password string }

// Request is what a user says of a database.
type Request struct {
	URL string
	// Name is the connector's. Without one, it is named after the database.
	Name string
	// Log asks for a connector that also follows the database's log.
	Log bool
	// Given outranks the URL's credentials, and those outrank Fallback.
	Given, Fallback Login
}

// Draft is a connector without its class.
type Draft struct {
	Name     string
	Settings []Setting
}

// Setting is a line of a Draft.
type Setting struct {
	Key, Value string
	// Secret, unless it is empty, says that Value must not be shown, and names it in a word: "password".
	Secret string
}

// Findings say how a database would be mirrored.
type Findings struct {
	Tables []Table
	// Script holds lines of SQL, and comments, for an administrator. It is empty if nothing would help.
	Script []string
	// Problems has an error if a worker would refuse the connector.
	Problems config.Problems
}

// UnknownRows stands for a number of rows of which the database has no estimate.
const UnknownRows = -1

// Table is one of a database's.
type Table struct {
	Name, Topic string
	// Rows is the database's estimate, or UnknownRows.
	Rows int64
	// Err says why the table cannot be read. The fields after it are then unset.
	Err error
	// Reason follows the word "because".
	Method, Reason string
	Delays
}

// Delays are estimates of how long a change may take to reach the topic.
type Delays struct{ Inserts, Updates, Deletes time.Duration }
