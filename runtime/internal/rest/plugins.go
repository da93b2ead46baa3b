package rest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/internal/base/version"
	"github.com/tidemark/tidemark/internal/setup"
	"github.com/tidemark/tidemark/runtime/internal/control"
)

type plugin struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`

	// suffix is what an alias may leave off the class's name.
	suffix string
	keys   config.Keys
}

// plugins returns every class, the connectors first.
func (c call) plugins() (all []plugin) {
	classes := c.Settings.Plugins
	for _, p := range classes.Connectors {
		all = append(all, plugin{p.Class, "source", version.Release, "Connector", p.Keys})
	}
	for _, p := range classes.Converters {
		if slices.Contains(p.Parts, converter.Value) {
			all = append(all, plugin{p.Class, "converter", version.Release, "Converter", p.Keys})
		}
		if slices.Contains(p.Parts, converter.Header) {
			all = append(all, plugin{p.Class, "header_converter", version.Release, "HeaderConverter", p.Keys})
		}
	}
	for _, p := range classes.Transforms {
		all = append(all, plugin{p.Class, "transformation", version.Release, "", p.Keys})
	}
	for _, p := range classes.Predicates {
		all = append(all, plugin{p.Class, "predicate", version.Release, "", p.Keys})
	}
	return all
}

func (c call) plugin(alias string) (plugin, bool) {
	for _, p := range c.plugins() {
		if config.NamesClass(strings.TrimSpace(alias), p.Class, p.suffix) {
			return p, true
		}
	}
	return plugin{}, false
}

func listPlugins(c call) (int, any, error) {
	all := c.URL.Query().Has("connectorsOnly") && !c.flag("connectorsOnly")
	return http.StatusOK, slices.DeleteFunc(c.plugins(), func(p plugin) bool { return !all && p.Type != "source" }), nil
}

type definition struct {
	Name          string      `json:"name"`
	Type          config.Type `json:"type"`
	Required      bool        `json:"required"`
	Default       *string     `json:"default_value"`
	Importance    string      `json:"importance"`
	Documentation string      `json:"documentation"`
	Group         string      `json:"group"`
	Width         string      `json:"width"`
	DisplayName   string      `json:"display_name"`
	Dependents    []string    `json:"dependents"`
	Order         int         `json:"order"`

	choices []string
}

// define describes keys that a user writes under a prefix.
func define(keys config.Keys, prefix, group string) (definitions []definition) {
	for _, k := range keys {
		if strings.HasSuffix(k.Name, "*") {
			continue
		}
		d := definition{Name: prefix + k.Name, Type: k.Type, Required: k.Required, Importance: "MEDIUM", Documentation: k.Doc, Group: group,
			Width: "MEDIUM", DisplayName: k.Name, Dependents: []string{}, Order: len(definitions) + 1, choices: orEmpty(k.Choices)}
		if k.Default != "" {
			d.Default = &k.Default
		}
		if k.Required {
			d.Importance = "HIGH"
		}
		definitions = append(definitions, d)
	}
	return definitions
}

func getPluginConfig(c call) (int, any, error) {
	p, ok := c.plugin(c.PathValue("plugin"))
	if !ok {
		return 0, nil, control.NotFound("plugin %s", c.PathValue("plugin"))
	}
	definitions := define(p.keys, "", p.group())
	if p.Type == "source" {
		definitions = append(definitions, define(setup.ConnectorKeys(), "", "Common")...)
	}
	return http.StatusOK, orEmpty(definitions), nil
}

func (p plugin) group() string { return p.Class[strings.LastIndexByte(p.Class, '.')+1:] }

type validation struct {
	Name       string    `json:"name"`
	ErrorCount int       `json:"error_count"`
	Groups     []string  `json:"groups"`
	Configs    []verdict `json:"configs"`
}

type verdict struct {
	// Definition is nil for a key that has none.
	Definition *definition `json:"definition"`
	Value      struct {
		Name        string   `json:"name"`
		Value       *string  `json:"value"`
		Recommended []string `json:"recommended_values"`
		Errors      []string `json:"errors"`
		Visible     bool     `json:"visible"`
	} `json:"value"`
}

func validate(c call) (int, any, error) {
	// Forms send null for a field that is left empty.
	settings, _, err := config.ParsePatch(c.body)
	if err != nil {
		submitted, err := c.connectorBody()
		if settings = submitted.Settings; err != nil {
			return 0, nil, err
		}
	}
	class := strings.TrimSpace(settings["connector.class"])
	if class == "" || !strings.HasSuffix(strings.TrimSuffix(class, "Connector"), strings.TrimSuffix(c.PathValue("plugin"), "Connector")) {
		return 0, nil, control.Invalid("connector.class must be given, and agree with %s in the path", c.PathValue("plugin"))
	}
	p, ok := c.plugin(class)
	if !ok || p.Type != "source" {
		return 0, nil, control.Invalid("connector.class: %s", c.Settings.UnknownSource(class))
	}
	if err := setup.CheckSize(settings).Err(); err != nil {
		return 0, nil, control.Invalid("%v", err)
	}
	result := validation{Name: class}
	for _, d := range slices.Concat(define(setup.ConnectorKeys(), "", "Common"), c.stageDefinitions(settings), define(p.keys, "", p.group())) {
		if !slices.Contains(result.Groups, d.Group) {
			result.Groups = append(result.Groups, d.Group)
		}
		result.Configs = append(result.Configs, newVerdict(d.Name, &d, settings))
	}
	for _, problem := range c.Settings.Validate(c.Context(), settings) {
		if problem.Warning {
			continue
		}
		i := slices.IndexFunc(result.Configs, func(v verdict) bool { return v.Value.Name == problem.Key })
		if i < 0 {
			i, result.Configs = len(result.Configs), append(result.Configs, newVerdict(problem.Key, nil, settings))
		}
		result.Configs[i].Value.Errors = append(result.Configs[i].Value.Errors, problem.Message)
		result.ErrorCount++
	}
	return http.StatusOK, result, nil
}

// stageDefinitions describes the keys of a connector's transforms and predicates.
func (c call) stageDefinitions(settings map[string]string) (definitions []definition) {
	values, _ := setup.ConnectorKeys().Parse(settings) // Validation reports these problems.
	for _, list := range []string{"transforms", "predicates"} {
		for _, alias := range values.List(list) {
			prefix := list + "." + alias + "."
			p, _ := c.plugin(settings[prefix+"type"])
			keys := append(config.Keys{{Name: "type", Type: config.Class, Required: true, Doc: "The class."}}, p.keys...)
			definitions = append(definitions, define(keys, prefix, strings.ToUpper(list[:1])+list[1:]+": "+alias)...)
		}
	}
	return definitions
}

// newVerdict shows a value as it was written, so never what a provider would supply.
func newVerdict(name string, d *definition, settings map[string]string) verdict {
	v := verdict{Definition: d}
	v.Value.Name, v.Value.Visible, v.Value.Errors, v.Value.Recommended = name, true, []string{}, []string{}
	if d != nil {
		v.Value.Value, v.Value.Recommended = d.Default, d.choices
	}
	if value, given := settings[name]; given {
		if config.IsSecret(name) || d != nil && d.Type == config.Password {
			value = config.Hidden
		}
		v.Value.Value = &value
	}
	return v
}
