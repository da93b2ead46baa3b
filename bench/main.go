// Command bench measures the built binary against database servers and a Kafka broker of its own. It
// reads /proc, so it runs on Linux. It exits with 1 if a row that must arrive is missing.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// workload is one experiment, which prints its own tables.
type workload struct {
	name string
	// define adds the workload's flags, and returns what runs it once they are parsed.
	define func(*flag.FlagSet) experiment
}

type experiment func(context.Context, *stand) error

func workloads() []workload {
	return []workload{
		{"start", defineStart},
		{"load", defineLoad},
		{"bare", defineBare},
		{"release", defineRelease},
		{"order", defineOrder},
		{"far", defineFar},
		{"java", defineJava},
		{"bridge", defineBridge},
		{"shapes", defineShapes},
		{"delay", defineDelay},
		{"loss", defineLoss},
		{"idle", defineIdle},
		{"audit", defineAudit},
		{"sweep", defineSweep},
		{"deltas", defineDeltas},
		{"mirror", defineMirror},
		{"log", defineLog},
		{"roll", defineRoll},
		{"tie", defineTie},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (err error) {
	if len(args) > 0 && args[0] == bareCommand {
		return bareLoop(ctx, args[1:])
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	var names []string
	experiments := map[string]experiment{}
	for _, w := range workloads() {
		names, experiments[w.name] = append(names, w.name), w.define(flags)
	}
	only := flags.String("only", strings.Join(names, ","), "the workloads to run, in order")
	binary := flags.String("binary", "bin/tidemark", "the binary to measure")
	release := flags.String("release.binary", "bin/tidemark-release", "the release to compare with")
	runs := countFlag(flags, "runs", 3, 1, "alternating runs of each short case, of which the median is shown")
	if err := flags.Parse(args); err != nil {
		return err
	}
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose workloads with -only", flags.Arg(0))
	}
	if _, err := os.Stat(*binary); err != nil {
		return fmt.Errorf("%w; run make build", err)
	}

	s := &stand{binary: *binary, release: *release, runs: *runs}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.launch(); err != nil {
		return err
	}
	if err := s.describe(ctx); err != nil {
		return err
	}
	for _, name := range chosen {
		began := time.Now()
		failure := experiments[name](ctx, s)
		if failure = errors.Join(failure, s.clear(ctx)); ctx.Err() != nil {
			return errors.Join(err, errors.New("interrupted"))
		} else if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
		fmt.Printf("\n%s took %s\n", name, time.Since(began).Round(time.Second))
	}
	return err
}

// countFlag defines an integer flag with a lower bound.
func countFlag(flags *flag.FlagSet, name string, value, least int, usage string) *int {
	flags.Func(name, fmt.Sprintf("%s (default `%d`)", usage, value), func(text string) (err error) {
		if value, err = strconv.Atoi(text); err != nil || value < least {
			return fmt.Errorf("want a whole number of at least %d", least)
		}
		return nil
	})
	return &value
}

// await asks at intervals until done reports true or fails, for no longer than limit.
func await(ctx context.Context, what string, every, limit time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, every); err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %s for %s", limit.Round(time.Second), what)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
