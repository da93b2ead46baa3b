// Custom-source is a worker with a source connector of its own, built from Tidemark's exported API.
// It has the same REST API, offsets, cluster, metrics and status page as the tidemark binary.
//
//	go run . worker.properties lines.json
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter/json"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/runtime"
	"github.com/tidemark/tidemark/transform"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(files []string) (err error) {
	if len(files) == 0 {
		return errors.New("usage: custom-source WORKER.properties [CONNECTOR_FILE...]")
	}
	o := runtime.Options{Plugins: runtime.Plugins{
		Connectors: []connector.Plugin{{Class: "example.LineSourceConnector", Keys: keys, Source: lineSource{}}},
		Converters: append(primitive.Plugins(), json.Plugin()),
		Transforms: transform.Builtin(),
		Predicates: transform.BuiltinPredicates(),
	}}
	if o.Settings, err = parseFile(files[0], config.ParseProperties); err != nil {
		return err
	}
	for _, path := range files[1:] {
		c, err := parseFile(path, config.ParseConnector)
		if err != nil {
			return err
		}
		o.Connectors = append(o.Connectors, c)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return runtime.Run(ctx, o)
}

func parseFile[T any](path string, parse func([]byte) (T, error)) (parsed T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(data); err != nil {
		return parsed, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}
