// Package registryclient talks to a Schema Registry with the settings of Java's client. The
// schemaregistry package of confluent-kafka-go speaks the API; this one adds contexts, Java's kinds
// of authentication and TLS, failover, and errors that tell outages from refusals.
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

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/base/backoff"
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
	issuer *issuer
	redact func(string) string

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

// Register adds a schema to a subject, unless it is there already.
func (c *Client) Register(ctx context.Context, subject, text string, normalize bool) (Schema, error) {
	return c.fetch(ctx, func(api schemaregistry.Client) (schemaregistry.SchemaMetadata, error) {
		return api.RegisterFullResponse(subject, schemaregistry.SchemaInfo{Schema: text}, normalize)
	})
}

// LookUp finds a schema among the versions of a subject.
func (c *Client) LookUp(ctx context.Context, subject, text string, normalize bool) (Schema, error) {
	return c.fetch(ctx, func(api schemaregistry.Client) (schemaregistry.SchemaMetadata, error) {
		return api.GetIDFullResponse(subject, schemaregistry.SchemaInfo{Schema: text}, normalize)
	})
}

// Latest returns the newest version of a subject that has the metadata, which may be empty.
func (c *Client) Latest(ctx context.Context, subject string, metadata map[string]string) (Schema, error) {
	return c.fetch(ctx, func(api schemaregistry.Client) (schemaregistry.SchemaMetadata, error) {
		if len(metadata) == 0 {
			return api.GetLatestSchemaMetadata(subject)
		}
		escaped := make(map[string]string, len(metadata)) // The library pastes them into the query.
		for key, value := range metadata {
			escaped[url.QueryEscape(key)] = url.QueryEscape(value)
		}
		return api.GetLatestWithMetadata(subject, escaped, false)
	})
}

// Compatible reports whether a subject that exists would take a schema. A registry too old to judge
// by all versions is asked about the latest.
func (c *Client) Compatible(ctx context.Context, subject, text string) (ok bool, err error) {
	schema := schemaregistry.SchemaInfo{Schema: text}
	err = c.call(ctx, func(api schemaregistry.Client) (err error) {
		ok, err = api.TestSubjectCompatibility(subject, schema)
		return err
	})
	if refusal, is := errors.AsType[*Refusal](err); !is || refusal.Status != http.StatusNotFound && refusal.Status != http.StatusMethodNotAllowed {
		return ok, err
	}
	newest, err := c.Latest(ctx, subject, nil)
	if err != nil {
		return false, err
	}
	err = c.call(ctx, func(api schemaregistry.Client) (err error) {
		ok, err = api.TestCompatibility(subject, newest.Version, schema)
		return err
	})
	return ok, err
}

// ByID returns the schema with an id. The subject, which may be empty, selects the context.
func (c *Client) ByID(ctx context.Context, subject string, id int) (Schema, error) {
	return c.fetch(ctx, func(api schemaregistry.Client) (schemaregistry.SchemaMetadata, error) {
		info, err := api.GetBySubjectAndID(subject, id)
		return schemaregistry.SchemaMetadata{SchemaInfo: info, ID: id}, err
	})
}

// Associated returns the subjects associated with the "key" or "value" of a topic. A registry too
// old to have associations has none.
func (c *Client) Associated(ctx context.Context, cluster, topic, part string) ([]string, error) {
	var subjects []string
	err := c.call(ctx, func(api schemaregistry.Client) error {
		found, err := api.GetAssociationsByResourceName(topic, cluster, "topic", []string{part}, "", 0, -1)
		for _, association := range found {
			subjects = append(subjects, association.Subject)
		}
		return err
	})
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Status == http.StatusNotFound {
		return nil, nil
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

func (c *Client) fetch(ctx context.Context, get func(schemaregistry.Client) (schemaregistry.SchemaMetadata, error)) (Schema, error) {
	var s Schema
	err := c.call(ctx, func(api schemaregistry.Client) error {
		found, err := get(api)
		if err != nil {
			return err
		}
		if found.ID == 0 && found.Schema == "" {
			return errors.New("the answer holds no schema")
		}
		s = Schema{ID: found.ID, Version: found.Version, Text: found.Schema}
		if found.SchemaType != "AVRO" {
			s.Format = found.SchemaType
		}
		if found.RuleSet != nil {
			for _, rule := range slices.Concat(found.RuleSet.DomainRules, found.RuleSet.EncodingRules) {
				if !rule.Disabled && rule.Mode != "READ" {
					s.Rules = append(s.Rules, rule.Name)
				}
			}
		}
		return s.resolve(api, found.References, map[schemaregistry.Reference]bool{})
	})
	return s, err
}

func (s *Schema) resolve(api schemaregistry.Client, references []schemaregistry.Reference, seen map[schemaregistry.Reference]bool) error {
	for _, ref := range references {
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences {
			return fmt.Errorf("the schema has more than %d references", maxReferences)
		}
		found, err := api.GetSchemaMetadataIncludeDeleted(ref.Subject, ref.Version, true)
		if err == nil {
			err = s.resolve(api, found.References, seen)
		}
		if err != nil {
			return err
		}
		s.References = append(s.References, found.Schema)
	}
	return nil
}

// call runs a request against one server after another, until one is not out of service.
func (c *Client) call(ctx context.Context, request func(schemaregistry.Client) error) error {
	var outages []error
	first := int(c.current.Load())
	for i := range c.servers {
		at := (first + i) % len(c.servers)
		err := c.try(ctx, c.servers[at], request)
		for n := 1; n <= c.retries && connector.IsRetriable(err); n++ {
			if backoff.Sleep(ctx, backoff.Delay(n, c.wait, c.longestWait)) != nil {
				break
			}
			err = c.try(ctx, c.servers[at], request)
		}
		if !connector.IsRetriable(err) {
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

// try makes a library client for one request. That is cheap, and keeps the library's locks, caches
// and uninterruptible sleeps out of play.
func (c *Client) try(ctx context.Context, s server, request func(schemaregistry.Client) error) error {
	conf := schemaregistry.NewConfig(s.url)
	conf.MaxRetries = 0
	conf.HTTPClient = &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		return c.exchange(ctx, s, req)
	})}
	api, err := schemaregistry.NewClient(conf)
	if err != nil {
		return err
	}
	if err = request(api); err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return fmt.Errorf("%s %w (%w); check %s", s.url, ErrStranger, err, URLKey)
}

// ErrStranger is wrapped by the error for a success that is no registry's, such as a proxy's page.
var ErrStranger = errors.New("does not answer like a Schema Registry")
