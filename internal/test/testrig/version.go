package testrig

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// Version is that of a server which a variable has chosen in place of the usual one, or else empty.
type Version string

// MySQLVersion returns the one that has been chosen.
func MySQLVersion() Version { return Version(os.Getenv("TIDEMARK_TEST_MYSQL_VERSION")) }

// PostgresVersion returns the one that has been chosen.
func PostgresVersion() Version { return Version(os.Getenv("TIDEMARK_TEST_POSTGRES_VERSION")) }

// Before reports whether it is older than another. The usual one is not.
func (v Version) Before(other Version) bool {
	return v != "" && slices.Compare(v.numbers(), other.numbers()) < 0
}

func (v Version) numbers() (numbers []int) {
	for part := range strings.SplitSeq(string(v), ".") {
		n, _ := strconv.Atoi(part) // scripts/fetch.sh has found a package by it.
		numbers = append(numbers, n)
	}
	return numbers
}

// part names its folder in the cache.
func (v Version) part(server string) string { return strings.TrimSuffix(server+"-"+string(v), "-") }
