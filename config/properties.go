package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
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

// joinSurrogates rewrites escaped UTF-16 pairs as the characters they stand for, which the library
// would read as two invalid ones.
func joinSurrogates(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' || i+1 == len(text) {
			out = append(out, text[i])
			continue
		}
		var high, low rune
		if n, _ := fmt.Sscanf(string(text[i:min(i+12, len(text))]), `\u%4x\u%4x`, &high, &low); n == 2 {
			if r := utf16.DecodeRune(high, low); r != utf8.RuneError {
				out = utf8.AppendRune(out, r)
				i += 11
				continue
			}
		}
		out = append(out, text[i], text[i+1])
		i++
	}
	return out
}

// decodeText returns a file's text as UTF-8 without a byte-order mark.
func decodeText(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		return unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("not a text file, or UTF-16 without a byte-order mark; save it as UTF-8")
	}
	data = bytes.TrimPrefix(data, []byte("\xEF\xBB\xBF"))
	if utf8.Valid(data) {
		return data, nil
	}
	return charmap.Windows1252.NewDecoder().Bytes(data)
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
