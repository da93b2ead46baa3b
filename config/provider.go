package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/base/smallfile"
)

// A provider's file may take fileMebibytes. All the references of one configuration may read
// totalMebibytes, and take resolveTime.
const (
	fileMebibytes  = 4
	totalMebibytes = 32
	resolveTime    = 2 * smallfile.Patience
)

// usage is what resolving one configuration has taken so far.
type usage struct {
	bytes int
	began time.Time
}

func (u *usage) check() error {
	if u.bytes > totalMebibytes<<20 {
		return fmt.Errorf("the earlier ${...} references have read more than the limit of %d MiB; use fewer, or smaller files", totalMebibytes)
	}
	if time.Since(u.began) > resolveTime {
		return fmt.Errorf("the earlier ${...} references have taken more than the limit of %v", resolveTime)
	}
	return nil
}

// provider returns the value of a reference, and adds what it has read to a usage.
type provider func(u *usage, path, key string) (string, error)

var (
	reference = regexp.MustCompile(`\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}`)
	// shellVariable is what people write when they expect the environment to be expanded.
	shellVariable = regexp.MustCompile(`\$\{([A-Z][A-Z0-9_]*)\}`)
)

// Providers resolves references such as ${file:/run/db.properties:password}. The zero value has no
// providers.
type Providers struct {
	byAlias map[string]provider
}

// NewProviders builds the providers that a worker's config.providers settings declare.
func NewProviders(worker map[string]string) (Providers, Problems) {
	ps := Providers{byAlias: map[string]provider{}}
	declared, problems := Keys{{Name: "config.providers", Type: List}}.Parse(worker)
	for _, alias := range declared.List("config.providers") {
		prefix := "config.providers." + alias + "."
		v, found := Keys{
			{Name: "class", Type: Class, Required: true},
			{Name: "param.allowed.paths", Type: List},
			{Name: "param.allowlist.pattern", Type: String, Default: ".*"},
		}.Parse(Under(worker, prefix))
		allowed := allowedPaths(v.List("param.allowed.paths"))
		if slices.ContainsFunc(allowed, func(p string) bool { return !filepath.IsAbs(p) }) {
			found.Errorf("param.allowed.paths", "every path must be absolute")
		}
		switch strings.TrimPrefix(v.String("class"), "org.apache.kafka.common.config.provider.") {
		case "":
		case "FileConfigProvider":
			ps.byAlias[alias] = allowed.property
		case "DirectoryConfigProvider":
			ps.byAlias[alias] = allowed.file
		case "EnvVarConfigProvider":
			names, err := regexp.Compile("^(?:" + v.String("param.allowlist.pattern") + ")$")
			if err != nil {
				found.Errorf("param.allowlist.pattern", "%v", err)
				break
			}
			ps.byAlias[alias] = func(u *usage, path, name string) (string, error) {
				value, err := variable(names, path, name)
				u.bytes += len(value)
				return value, err
			}
		default:
			found.Errorf("class", "%s is not supported; use FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider", v.String("class"))
		}
		problems.Add(prefix, found)
	}
	return ps, problems
}

// Resolve returns a copy of settings with each reference replaced, reading the sources afresh. A
// reference to an undeclared provider stays as it is, since it may be meant literally.
func (ps Providers) Resolve(settings map[string]string) (map[string]string, Problems) {
	resolved := make(map[string]string, len(settings))
	var problems Problems
	used, exhausted := &usage{began: time.Now()}, false
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if m := shellVariable.FindStringSubmatch(settings[key]); m != nil {
			problems.Warnf(key, "%s names no config provider and is used as written; declare EnvVarConfigProvider and write ${env:%s}", m[0], m[1])
		}
		resolved[key] = reference.ReplaceAllStringFunc(settings[key], func(ref string) string {
			m := reference.FindStringSubmatch(ref)
			provide, ok := ps.byAlias[m[1]]
			if !ok {
				problems.Warnf(key, "the worker's config.providers has no provider %q, so the reference is used as written", m[1])
				return ref
			}
			if err := used.check(); err != nil {
				if !exhausted {
					problems.Errorf(key, "cannot resolve %s: %v", ref, err)
				}
				exhausted = true
				return ref
			}
			value, err := provide(used, m[2], m[3])
			if err != nil {
				problems.Errorf(key, "cannot resolve %s: %v", ref, err)
				return ref
			}
			return value
		})
	}
	return resolved, problems
}

// allowedPaths confines a provider to some folders; empty allows all.
type allowedPaths []string

func (a allowedPaths) read(u *usage, path string) ([]byte, error) {
	inside := func(root string) bool {
		rel, err := filepath.Rel(root, path)
		return err == nil && filepath.IsLocal(rel)
	}
	if len(a) > 0 && !slices.ContainsFunc(a, inside) {
		return nil, errors.New("the path is outside the provider's allowed.paths")
	}
	data, err := smallfile.Read(filepath.Clean(path), fileMebibytes)
	u.bytes += len(data)
	return data, err
}

func (a allowedPaths) property(u *usage, path, key string) (string, error) {
	data, err := a.read(u, path)
	if err != nil {
		return "", err
	}
	settings, err := ParseProperties(data)
	if err != nil {
		return "", errors.New("not a valid properties file") // The parser's message could quote a secret.
	}
	value, ok := settings[key]
	if !ok {
		return "", errors.New("the file has no such key")
	}
	return value, nil
}

func (a allowedPaths) file(u *usage, dir, name string) (string, error) {
	if dir == "" || name != filepath.Base(name) {
		return "", errors.New("expected a folder, then the name of a file directly in it")
	}
	data, err := a.read(u, filepath.Join(dir, name))
	return string(data), err
}

func variable(allowed *regexp.Regexp, path, name string) (string, error) {
	if path != "" {
		return "", errors.New("an environment variable takes no path")
	}
	if !allowed.MatchString(name) {
		return "", errors.New("the variable does not match the provider's allowlist.pattern")
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", fmt.Errorf("%s is not set", name)
	}
	return value, nil
}
