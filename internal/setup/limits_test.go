package setup_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/internal/setup"
)

// validator is a source that can only validate.
type validator struct {
	connector.Source
	validate func(context.Context) config.Problems
}

func (v validator) Validate(ctx context.Context, _ map[string]string) config.Problems {
	return v.validate(ctx)
}

func validateWith(ctx context.Context, more map[string]string, validate func(context.Context) config.Problems) string {
	worker, _ := setup.NewWorker(map[string]string{"bootstrap.servers": "127.0.0.1:1", "key.converter": "StringConverter", "value.converter": "StringConverter"},
		setup.Plugins{Connectors: []connector.Plugin{{Class: "Slow", Source: validator{validate: validate}}}, Converters: primitive.Plugins()})
	more["name"], more["connector.class"] = "c", "Slow"
	return fmt.Sprint(worker.Validate(ctx, more).Err())
}

func TestValidationEndsAtItsLimitOrWithItsClient(t *testing.T) {
	heeding := func(ctx context.Context) (problems config.Problems) {
		select {
		case <-ctx.Done():
			problems.Errorf("url", "no answer")
		case <-time.After(time.Hour):
		}
		return problems
	}
	deaf := func(context.Context) config.Problems {
		time.Sleep(time.Hour)
		return nil
	}
	for _, c := range []struct {
		name             string
		validate         func(context.Context) config.Problems
		patience, within time.Duration
		says             string
	}{
		{"a silent source", heeding, 2 * time.Hour, time.Minute, "limit of 1m0s"},
		{"a plugin that ignores its context", deaf, 2 * time.Hour, 65 * time.Second, "did not end when they were told to"},
		{"a client that goes", heeding, time.Second, time.Second, "given up"},
		{"both", deaf, time.Second, 6 * time.Second, "given up"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.patience)
			defer cancel()
			began := time.Now()
			if got := validateWith(ctx, map[string]string{}, c.validate); !strings.Contains(got, c.says) || time.Since(began) > c.within {
				t.Errorf("%s: after %v: %s", c.name, time.Since(began), got)
			}
			time.Sleep(time.Hour) // For the plugin that was left behind.
		})
	}
}

func TestAnOversizedConfigurationIsRefusedUnread(t *testing.T) {
	many := map[string]string{}
	for i := range 20_000 {
		many[fmt.Sprint("key", i)] = ""
	}
	for want, settings := range map[string]map[string]string{
		"may have 10000":   many,
		"may list 500":     {"transforms": strings.Repeat("a,", 600) + "a"},
		"may list 20000":   {"table.whitelist": strings.Repeat("a,", 100_000) + "a"},
		"limit of 128 KiB": {"connection.password": strings.Repeat("a", 800_000)},
	} {
		got := validateWith(t.Context(), settings, func(context.Context) config.Problems {
			t.Error("the plugin was asked")
			return nil
		})
		if !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %q", got, want)
		}
	}
}
