package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Connector is a connector as a user submits it.
type Connector struct {
	// Name is empty if the text gives none.
	Name     string
	Settings map[string]string
	// InitialState is empty, RUNNING, PAUSED or STOPPED.
	InitialState string
}

var (
	otherFormat = regexp.MustCompile(`(?im)^(?:apiVersion:|\s*CREATE\s+SOURCE\s+CONNECTOR\b)`)
	// classMember shows JSON that is preceded by a comment, or by the command that it was copied from.
	classMember = regexp.MustCompile(`(?m)^[^#!\n]*"connector\.class"\s*:`)
)

// ParseConnector reads a connector file: the JSON of POST /connectors, a flat JSON object, or Java
// properties.
func ParseConnector(data []byte) (Connector, error) {
	text, err := decodeText(data)
	if err != nil {
		return Connector{}, err
	}
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		return Connector{}, errors.New("the file is empty")
	case start[0] == '{' || start[0] == '[':
		return ParseConnectorJSON(text)
	case otherFormat.Match(text):
		return Connector{}, errors.New("this is a Kubernetes resource or a ksqlDB statement; give its settings as JSON or properties")
	case classMember.Match(text):
		return ParseConnectorJSON(text)
	}
	settings, err := ParseProperties(text)
	return Connector{Name: strings.TrimSpace(settings["name"]), Settings: settings}, err
}

// ParseConnectorJSON reads {"name":…,"config":{…}} or a flat object of settings.
func ParseConnectorJSON(data []byte) (Connector, error) {
	members, err := parseObject(data)
	if err != nil {
		return Connector{}, err
	}
	inner, wrapped := members["config"]
	if !wrapped {
		settings, err := settingsOf(members)
		return Connector{Name: strings.TrimSpace(settings["name"]), Settings: settings}, err
	}
	var c Connector
	if members, err := parseObject(inner); err != nil {
		return c, errors.New(`"config" must be a JSON object`)
	} else if c.Settings, err = settingsOf(members); err != nil {
		return c, err
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		text, _ := scalar(members[key])
		switch key {
		case "name":
			c.Name = strings.TrimSpace(text)
		case "initial_state":
			c.InitialState = strings.ToUpper(text)
		default:
			// Other members, such as the "tasks" of a saved GET, are harmless. A setting is not: without
			// its query, a connector copies every table. Plugins are unknown here, so the names are spelled out.
			if strings.Contains(key, ".") || key == "mode" || key == "query" || key == "transforms" {
				return c, fmt.Errorf(`%q is outside the "config" object; move it inside`, key)
			}
		}
	}
	if !slices.Contains([]string{"", "RUNNING", "PAUSED", "STOPPED"}, c.InitialState) {
		return c, fmt.Errorf("initial_state %q is not RUNNING, PAUSED or STOPPED", c.InitialState)
	}
	switch name := strings.TrimSpace(c.Settings["name"]); {
	case c.Name == "":
		c.Name = name
	case name != "" && name != c.Name:
		return c, fmt.Errorf(`the connector is named %q, but %q inside "config"`, c.Name, name)
	}
	return c, nil
}

// ParsePatch reads a flat JSON object of changes to settings, in which null removes a key.
func ParsePatch(data []byte) (set map[string]string, remove []string, err error) {
	members, err := parseObject(data)
	if err != nil {
		return nil, nil, err
	}
	for key, raw := range members {
		if string(raw) == "null" {
			remove = append(remove, key)
			delete(members, key)
		}
	}
	set, err = settingsOf(members)
	return set, remove, err
}

func parseObject(data []byte) (map[string]json.RawMessage, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	err = json.Unmarshal(text, &members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, locate(text, syntax)
	}
	if err != nil || members == nil {
		return nil, errors.New("expected one JSON object")
	}
	return members, nil
}

func locate(text []byte, err *json.SyntaxError) error {
	at := max(0, min(int(err.Offset), len(text))-1)
	before := text[:at]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	reason, lead := err.Error(), bytes.TrimSpace(before)
	switch found, _ := utf8.DecodeRune(text[at:]); {
	case !strings.HasPrefix(reason, "invalid character"):
	case (found == '}' || found == ']') && bytes.HasSuffix(lead, []byte(",")):
		reason = "remove the comma before " + string(found)
	case strings.HasSuffix(reason, "escape code") || strings.Contains(reason, "escape sequence"):
		reason = "inside a string, write a backslash twice"
	case found == '\n' || found == '\r':
		reason = "a string is not closed on its line; write a line break in it as \\n"
	case found == '/' || found == '#':
		reason = "JSON has no comments; remove it"
	case found == '\'' || found != '"' && unicode.Is(unicode.Quotation_Mark, found):
		reason = "use plain double quotation marks in place of " + string(found)
	case len(lead) == 0:
		reason = "remove all that comes before the opening {"
	}
	return fmt.Errorf("malformed JSON at line %d, column %d: %s", line, column, reason)
}

func settingsOf(members map[string]json.RawMessage) (map[string]string, error) {
	settings := make(map[string]string, len(members))
	var problems Problems
	for _, key := range slices.Sorted(maps.Keys(members)) {
		text, ok := scalar(members[key])
		if string(members[key]) == "null" {
			problems.Errorf(key, "is null; give it a value or leave it out")
		} else if !ok {
			problems.Errorf(key, "must be a string, number or boolean; write a list as one comma-separated string")
		}
		settings[key] = text
	}
	return settings, problems.Err()
}

// scalar returns a JSON value as a setting. A number keeps its literal text.
func scalar(raw json.RawMessage) (text string, ok bool) {
	switch raw[0] {
	case '"':
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	case '{', '[', 'n':
		return "", false
	}
	return string(raw), true
}
