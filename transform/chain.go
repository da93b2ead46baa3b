package transform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/nearest"
)

// Chain is a connector's transforms, in order. One goroutine uses it at a time.
type Chain struct {
	stages []stage
	work   connector.Batch
}

type stage struct {
	alias     string
	transform Transform
	// predicate is nil for a transform that always applies.
	predicate      Predicate
	predicateAlias string
	negate         bool
}

// NewChain builds the chain that the transforms and predicates keys of a connector describe. It
// reports every problem with those keys and the ones beneath them; with an error among them, the
// chain is nil.
func NewChain(connectorSettings map[string]string, plugins []Plugin, predicates []PredicatePlugin) (*Chain, config.Problems) {
	declared, problems := sections(connectorSettings, "predicates")
	byAlias := map[string]Predicate{}
	for _, s := range declared {
		byAlias[s.alias] = s.predicate(predicates, &problems)
	}
	listed, found := sections(connectorSettings, "transforms")
	problems = append(problems, found...)
	chain := &Chain{}
	for _, s := range listed {
		chain.stages = append(chain.stages, s.stage(plugins, byAlias, &problems))
	}
	for _, s := range declared {
		if !slices.ContainsFunc(chain.stages, func(st stage) bool { return st.predicateAlias == s.alias }) {
			problems.Warnf("predicates", "%q has no effect, because no transform names it as its predicate", s.alias)
		}
	}
	if problems.Err() != nil {
		return nil, problems
	}
	return chain, problems
}

// Apply runs the transforms as Transform.Apply describes. After an error, b is as it was.
func (c *Chain) Apply(b *connector.Batch) error {
	c.work = *b
	defer func() { c.work = connector.Batch{} }()
	for _, s := range c.stages {
		if c.work.Len == 0 {
			break
		}
		if s.predicate != nil {
			holds, err := s.predicate.Test(&c.work)
			if err != nil {
				return fmt.Errorf("predicate %q of transform %q: %w", s.predicateAlias, s.alias, err)
			}
			if holds == s.negate {
				continue
			}
		}
		if err := s.transform.Apply(&c.work); err != nil {
			return fmt.Errorf("transform %q: %w", s.alias, err)
		}
	}
	*b = c.work
	return nil
}

// section holds the settings of one alias.
type section struct {
	alias, prefix string
	settings      map[string]string
}

// sections splits the settings beneath list, which is "transforms" or "predicates", by alias.
func sections(settings map[string]string, list string) ([]section, config.Problems) {
	values, problems := config.Keys{{Name: list, Type: config.List}}.Parse(settings)
	var found []section
	var aliases []string
	for _, alias := range values.List(list) {
		if slices.Contains(aliases, alias) {
			problems.Errorf(list, "lists %q twice; give each use an alias of its own", alias)
			continue
		}
		aliases = append(aliases, alias)
		found = append(found, section{alias, list + "." + alias + ".", map[string]string{}})
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		rest, beneath := strings.CutPrefix(key, list+".")
		if !beneath {
			continue
		}
		// An alias may hold dots, so a key belongs to the longest that fits.
		var owner section
		for _, s := range found {
			if strings.HasPrefix(key, s.prefix) && len(s.prefix) > len(owner.prefix) {
				owner = s
			}
		}
		if owner.prefix != "" {
			owner.settings[key[len(owner.prefix):]] = settings[key]
			continue
		}
		alias, _, _ := strings.Cut(rest, ".")
		problems.Warnf(key, "has no effect, because %s does not list %q%s", list, alias, nearest.Hint(alias, aliases))
	}
	return found, problems
}

func classKeys() config.Keys {
	return config.Keys{{Name: "type", Type: config.Class, Required: true}, {Name: "plugin.version", Type: config.String}}
}

func (s section) predicate(plugins []PredicatePlugin, problems *config.Problems) Predicate {
	classes := make([]string, len(plugins))
	for i, p := range plugins {
		classes[i] = p.Class
	}
	common, found := classKeys().Parse(s.settings)
	problems.Add(s.prefix, found)
	i := s.class(common.String("type"), classes, "Predicate", problems)
	if i < 0 {
		return nil
	}
	problems.Add(s.prefix, append(classKeys(), plugins[i].Keys...).Unused(s.settings))
	return build(s, plugins[i].Keys.Parse, plugins[i].New, problems)
}

func (s section) stage(plugins []Plugin, predicates map[string]Predicate, problems *config.Problems) stage {
	keys := append(classKeys(), config.Key{Name: "predicate", Type: config.String}, config.Key{Name: "negate", Type: config.Boolean})
	common, found := keys.Parse(s.settings)
	st := stage{alias: s.alias, predicateAlias: common.String("predicate"), negate: common.Bool("negate")}
	var declared bool
	switch st.predicate, declared = predicates[st.predicateAlias]; {
	case common.Has("predicate") && !declared:
		found.Errorf("predicate", "%q is not listed in predicates%s", st.predicateAlias,
			nearest.Hint(st.predicateAlias, slices.Collect(maps.Keys(predicates))))
	case common.Has("negate") && !declared:
		found.Errorf("negate", "has nothing to negate; set %spredicate, or remove it", s.prefix)
	}
	problems.Add(s.prefix, found)

	classes := make([]string, len(plugins))
	for i, p := range plugins {
		classes[i] = p.Class
	}
	if i := s.class(common.String("type"), classes, "Transformation", problems); i >= 0 {
		problems.Add(s.prefix, append(keys, plugins[i].Keys...).Unused(s.settings))
		st.transform = build(s, plugins[i].parse, plugins[i].New, problems)
	}
	return st
}

// class returns the position of the class that name selects, or -1.
func (s section) class(name string, classes []string, suffix string, problems *config.Problems) int {
	find := func(name string) int {
		return slices.IndexFunc(classes, func(class string) bool { return config.NamesClass(name, class, suffix) })
	}
	if name == "" {
		return -1
	}
	if i := find(name); i >= 0 {
		return i
	}
	short := func(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }
	known := make([]string, len(classes))
	for i, class := range classes {
		known[i] = short(class)
	}
	switch key := s.prefix + "type"; {
	case find(name+"$Value") >= 0:
		problems.Errorf(key, "%s must end in $Key or $Value; in a shell quote the $, and in a Compose file write $$", name)
	case strings.HasPrefix(name, "io.confluent."):
		problems.Errorf(key, "%s is Confluent's own and is not available; the classes are %s", name, strings.Join(known, ", "))
	default:
		problems.Errorf(key, "%s is not available, and Java classes cannot be loaded%s", name,
			cmp.Or(nearest.Hint(short(name), known), "; the classes are "+strings.Join(known, ", ")))
	}
	return -1
}

// build parses a section and, if it is valid, constructs its plugin.
func build[T any](s section, parse func(map[string]string) (config.Values, config.Problems),
	construct func(config.Values) (T, error), problems *config.Problems,
) (built T) {
	values, found := parse(s.settings)
	if found.Err() == nil {
		var err error
		built, err = construct(values)
		if setting, ok := errors.AsType[settingError](err); ok {
			found.Errorf(setting.key, "%s", setting.message)
		} else if err != nil {
			found.Errorf("type", "%v", err)
		}
	}
	problems.Add(s.prefix, found)
	return built
}

// settingError is an error from a plugin's New that can be pinned on one key.
type settingError struct{ key, message string }

func (e settingError) Error() string { return e.key + ": " + e.message }
