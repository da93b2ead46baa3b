package javatext

import (
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

// Charset finds a character set by its IANA name or one of Java's own. It returns nil if there is none.
func Charset(name string) encoding.Encoding {
	name = strings.ToUpper(name)
	if name == "ASCII" {
		name = "US-ASCII"
	}
	java := strings.NewReplacer("UTF8", "UTF-8", "UTF16", "UTF-16", "UTF_", "UTF-", "ISO8859_", "ISO-8859-", "ISO8859-", "ISO-8859-", "CP125", "windows-125")
	set, err := ianaindex.IANA.Encoding(java.Replace(name))
	if err != nil {
		return nil
	}
	return set
}
