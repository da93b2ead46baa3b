// Package registryclient talks to a Schema Registry with the settings of Java's client. It has
// Java's kinds of authentication and TLS, failover, and errors that tell outages from refusals.
package registryclient

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/base/issuer"
)

const maxReferences = 200

// Client is safe for concurrent use. It caches no answers. An outage is connector.Retriable, and
// any other answer but a success is a *Refusal.
type Client struct {
	servers []server
	// current is the index of the server that answered last.
	current atomic.Int64
	http    *http.Client
	headers http.Header
	// issuer is nil unless tokens come from OAuth.
	issuer *issuer.Client
	redact func(string) string
	queue  *queue

	retries           int
	wait, longestWait time.Duration
}

// Schema is a registered schema.
type Schema struct {
	ID int
	// Version is 0 where the registry does not say.
	Version int
	// Format is empty for Avro.
	Format string
	Text   string
	// References holds the texts that Text depends on, each after those that it depends on.
	References []string
	// Rules names the rules, such as encryption, that a writer is expected to run.
	Rules []string
}

// New builds a client without touching the network. It ignores settings that Keys does not define.
// With an error among the problems, the client is nil.
func New(given map[string]string) (*Client, config.Problems) {
	settings := Canonical(given)
	// The TLS keys are checked where they are used.
	v, problems := slices.DeleteFunc(Keys(), isTLSKey).Parse(settings)
	c := &Client{
		servers:     parseServers(v.List(URLKey), &problems),
		headers:     parseHeaders(settings, &problems),
		http:        newHTTPClient(v, settings, &problems),
		redact:      config.Redactor(settings),
		queue:       newQueue(),
		retries:     v.Int("max.retries"),
		wait:        v.Millis("retries.wait.ms"),
		longestWait: v.Millis("retries.max.wait.ms"),
	}
	if v.Has(URLKey) && len(v.List(URLKey)) == 0 {
		problems.Errorf(URLKey, "lists no address")
	}
	c.authenticate(v, &problems)
	if problems = respell(problems, given); problems.Err() != nil {
		return nil, problems
	}
	if v.Bool("url.randomize") {
		c.current.Store(rand.Int64N(int64(len(c.servers))))
	}
	return c, problems
}

// request is a GET, or with a schema a POST.
type request struct {
	path   string
	Schema string `json:"schema"`
}

// version is a schema as the registry tells of it.
type version struct {
	ID, Version        int
	Schema, SchemaType string
	References         []reference
	RuleSet            struct{ DomainRules, EncodingRules []rule }
}

type reference struct {
	Name, Subject string
	Version       int
}

type rule struct {
	Name, Mode string
	Disabled   bool
}

func subjectPath(subject, rest string, values ...any) string {
	return "/subjects/" + url.PathEscape(subject) + fmt.Sprintf(rest, values...)
}

// LookUp finds a schema among the versions of a subject.
func (c *Client) LookUp(ctx context.Context, subject, text string, normalize bool) (Schema, error) {
	return c.fetch(ctx, request{subjectPath(subject, "?normalize=%t", normalize), text})
}

// Latest returns the newest version of a subject that has the metadata, which may be empty.
func (c *Client) Latest(ctx context.Context, subject string, metadata map[string]string) (Schema, error) {
	if len(metadata) == 0 {
		return c.fetch(ctx, request{path: subjectPath(subject, "/versions/latest")})
	}
	path := subjectPath(subject, "/metadata?deleted=false")
	for key, value := range metadata {
		path += "&key=" + url.QueryEscape(key) + "&value=" + url.QueryEscape(value)
	}
	return c.fetch(ctx, request{path: path})
}

// Compatible reports whether a subject that exists would take a schema. A registry too old to judge
// by all versions is asked about the latest.
func (c *Client) Compatible(ctx context.Context, subject, text string) (bool, error) {
	var verdict struct {
		Compatible bool `json:"is_compatible"`
	}
	err := c.call(ctx, request{"/compatibility" + subjectPath(subject, "/versions"), text}, &verdict)
	if refusal, is := errors.AsType[*Refusal](err); !is || refusal.Status != http.StatusNotFound && refusal.Status != http.StatusMethodNotAllowed {
		return verdict.Compatible, err
	}
	newest, err := c.Latest(ctx, subject, nil)
	if err != nil {
		return false, err
	}
	err = c.call(ctx, request{"/compatibility" + subjectPath(subject, "/versions/%d", newest.Version), text}, &verdict)
	return verdict.Compatible, err
}

// ByID returns the schema with an id. The subject, which may be empty, selects the context.
func (c *Client) ByID(ctx context.Context, subject string, id int) (Schema, error) {
	path := fmt.Sprintf("/schemas/ids/%d", id)
	if subject != "" {
		path += "?subject=" + url.QueryEscape(subject)
	}
	s, err := c.fetch(ctx, request{path: path})
	s.ID, s.Version = id, 0
	return s, err
}

// Associated returns the subjects associated with the "key" or "value" of a topic. A registry too
// old to have associations has none.
func (c *Client) Associated(ctx context.Context, cluster, topic, part string) (subjects []string, err error) {
	var found []struct{ Subject string }
	path := fmt.Sprintf("/associations/resources/%s/%s?resourceType=topic&associationType=%s", url.PathEscape(cluster), url.PathEscape(topic), part)
	err = c.call(ctx, request{path: path}, &found)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Status == http.StatusNotFound {
		return nil, nil
	}
	for _, association := range found {
		subjects = append(subjects, association.Subject)
	}
	return subjects, err
}

// ErrDenied matches the error for a login or a right that the registry, a proxy or the token endpoint refused.
var ErrDenied = errors.New("access is denied")

// IsMissing reports whether the registry said that it has no such subject, version or schema.
func IsMissing(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code/100 == http.StatusNotFound
}

func (c *Client) fetch(ctx context.Context, r request) (Schema, error) {
	var found version
	if err := c.call(ctx, r, &found); err != nil {
		return Schema{}, err
	}
	if found.ID == 0 && found.Schema == "" {
		return Schema{}, c.servers[c.current.Load()].stranger(errors.New("the answer holds no schema"))
	}
	s := Schema{ID: found.ID, Version: found.Version, Text: found.Schema}
	if found.SchemaType != "AVRO" {
		s.Format = found.SchemaType
	}
	for _, rule := range slices.Concat(found.RuleSet.DomainRules, found.RuleSet.EncodingRules) {
		if !rule.Disabled && rule.Mode != "READ" {
			s.Rules = append(s.Rules, rule.Name)
		}
	}
	err := c.resolve(ctx, &s, found.References, map[reference]bool{})
	return s, err
}

func (c *Client) resolve(ctx context.Context, s *Schema, references []reference, seen map[reference]bool) error {
	for _, ref := range references {
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences {
			return c.servers[c.current.Load()].stranger(fmt.Errorf("the schema has more than %d references", maxReferences))
		}
		var found version
		err := c.call(ctx, request{path: subjectPath(ref.Subject, "/versions/%d?deleted=true", ref.Version)}, &found)
		if err == nil {
			err = c.resolve(ctx, s, found.References, seen)
		}
		if err != nil {
			return err
		}
		s.References = append(s.References, found.Schema)
	}
	return nil
}

// call asks one server after another, until one is not out of service, and decodes its answer.
func (c *Client) call(ctx context.Context, r request, answer any) error {
	var outages []error
	first := int(c.current.Load())
	for i := range c.servers {
		at := (first + i) % len(c.servers)
		err := c.try(ctx, c.servers[at], r, answer)
		for n := 1; n <= c.retries && connector.IsRetriable(err); n++ {
			if backoff.Sleep(ctx, backoff.Delay(n, c.wait, c.longestWait)) != nil {
				break
			}
			err = c.try(ctx, c.servers[at], r, answer)
		}
		if _, isUnreached := errors.AsType[unreached](err); !isUnreached && !connector.IsRetriable(err) {
			c.current.Store(int64(at))
			return err
		}
		if ctx.Err() != nil {
			return connector.Retriable(fmt.Errorf("gave up on the registry at %s: %w", c.servers[at].url, ctx.Err()))
		}
		outages = append(outages, err)
	}
	return errors.Join(outages...)
}

// ErrStranger is wrapped by the error for a success that is no registry's, such as a proxy's page.
var ErrStranger = errors.New("does not answer like a Schema Registry")

func (s server) stranger(cause error) error {
	return fmt.Errorf("%s %w (%w); check %s", s.url, ErrStranger, cause, URLKey)
}
