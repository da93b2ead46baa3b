package avro

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/internal/registry/registryclient"
)

// register returns a schema as the subject has it, adding it if need be. A registry answers 409 for a schema
// that is incompatible, and Apicurio also to the loser of two that register at the same time.
func (c *avroConverter) register(ctx context.Context, subject, text string, normalize bool) (registryclient.Schema, error) {
	found, conflict := c.registry.Register(ctx, subject, text, normalize)
	if refusal, ok := errors.AsType[*registryclient.Refusal](conflict); !ok || refusal.Status != http.StatusConflict {
		return found, conflict
	}
	found, err := c.registry.LookUp(ctx, subject, text, normalize)
	if err == nil || connector.IsRetriable(err) {
		return found, err
	}
	if c.mayTake(ctx, subject, text) {
		return found, connector.Retriable(fmt.Errorf("%w, though nothing shows the schema to be incompatible; if this lasts, %s", conflict, incompatibleRemedy))
	}
	return found, conflict
}

// mayTake reports whether another try at registering a schema could work.
func (c *avroConverter) mayTake(ctx context.Context, subject, text string) bool {
	compatible, err := c.registry.Compatible(ctx, subject, text)
	if compatible || connector.IsRetriable(err) {
		return true
	}
	// Nothing is incompatible with a subject that has no version yet.
	_, err = c.registry.Latest(ctx, subject, nil)
	return registryclient.IsMissing(err) || connector.IsRetriable(err)
}

// markPassing marks as retriable the answers that are refusals in form, but that pass with no change on our side:
// a registry that is read-only for maintenance, a proxy that has no registry behind it for the moment, and a
// login or a right that is refused, as while credentials are rotated.
func markPassing(err error) error {
	refusal, refused := errors.AsType[*registryclient.Refusal](err)
	readOnly := refused && refusal.Code == codeNotPermitted
	unrouted := refused && refusal.Status == http.StatusNotFound && !registryclient.IsMissing(err)
	denied := errors.Is(err, registryclient.ErrDenied)
	if readOnly || unrouted || denied || errors.Is(err, registryclient.ErrStranger) {
		return connector.Retriable(err)
	}
	return err
}
