package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ParseProperties reads a Java properties file. Java assumes Latin-1, but editors save UTF-8 or
// UTF-16, so the encoding is detected.
func ParseProperties(data []byte) (map[string]string, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	// The library reads a continuation only before a bare line feed.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	p, err := loader.LoadBytes(append(joinSurrogates(text), "\n\n"...))
	if err != nil {
		return nil, fmt.Errorf("not a valid properties file: %s", strings.TrimPrefix(err.Error(), "properties: "))
	}
	return p.Map(), nil
}

// escapedPair also matches an escaped backslash, so that what follows one is not taken for an escape.
var escapedPair = regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\\\`)

// joinSurrogates rewrites escaped UTF-16 pairs as the characters they stand for, which the library
// would read as two invalid ones.
func joinSurrogates(text []byte) []byte {
	return escapedPair.ReplaceAllFunc(text, func(match []byte) []byte {
		var high, low rune
		if _, err := fmt.Sscanf(string(match), `\u%4x\u%4x`, &high, &low); err != nil {
			return match
		}
		return utf8.AppendRune(nil, utf16.DecodeRune(high, low))
	})
}

// decodeText returns a file's text as UTF-8 without a byte-order mark.
func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	switch wasUTF16 := !bytes.HasSuffix(data, text); {
	case bytes.IndexByte(text, 0) >= 0 && !wasUTF16:
		return nil, errors.New("not a text file, or UTF-16 without a byte-order mark; save it as UTF-8")
	case !utf8.Valid(text): // Java reads properties as Latin-1, so files that come from it may be in that.
		return charmap.Windows1252.NewDecoder().Bytes(text)
	}
	return text, err
}

// FromEnvironment returns the worker settings in CONNECT_* variables, given as "NAME=value". As in
// Confluent's image, "_" stands for a dot, "__" for an underscore and "___" for a dash.
func FromEnvironment(environ []string) map[string]string {
	spelling := strings.NewReplacer("___", "-", "__", "_", "_", ".")
	settings := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if rest, ok := strings.CutPrefix(name, "CONNECT_"); ok && rest != "" {
			settings[spelling.Replace(strings.ToLower(rest))] = value
		}
	}
	return settings
}
