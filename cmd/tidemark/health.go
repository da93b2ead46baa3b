package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/restauth"
	"github.com/tidemark/tidemark/runtime"
)

func healthCommand() *cobra.Command {
	var alive bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "health [WORKER.properties]",
		Short: "Ask the worker on this machine whether it is healthy",
		Long: `Ask the local worker's /health, as a container's health check or probe. The listener, TLS and
credentials come from the same file and CONNECT_* variables as the worker's.

A worker that has lost Kafka is unhealthy, but recovers by itself. A probe that restarts the
container should therefore use --alive.

Exit codes: 0 healthy; 1 anything else.`,
		Example: `  tidemark health
  tidemark health worker.properties --alive`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, files []string) error {
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			code, message, err := askHealth(ctx, cmp.Or(files...))
			if err != nil {
				return exitError{exitFound, err} // Docker gives other codes other meanings.
			}
			if code != http.StatusOK && !alive {
				return exitError{exitFound, errors.New(message)}
			}
			fmt.Fprintln(command.OutOrStdout(), message)
			return nil
		},
	}
	command.Flags().BoolVar(&alive, "alive", false, "accept any answer, also from a worker that is starting or has lost Kafka")
	// The worker itself gives up on Kafka after 10 s, and its answer says more than a time-out.
	command.Flags().DurationVar(&timeout, "timeout", 12*time.Second, "how long to wait for the answer")
	return command
}

// askHealth returns the status code of the local worker's /health, and a line that describes it.
func askHealth(ctx context.Context, workerFile string) (code int, message string, err error) {
	raw, err := readWorker(workerFile)
	if err != nil {
		return 0, "", err
	}
	providers, problems := config.NewProviders(raw)
	settings, found := providers.Resolve(raw)
	if problems.Add("", found); problems.Err() != nil {
		return 0, "", problems.Err()
	}
	target, name, err := localListener(settings)
	if err != nil {
		return 0, "", err
	}
	// Unlike the default transport, this one takes no proxy from the environment.
	transport := &http.Transport{DisableKeepAlives: true}
	if target.Scheme == "https" {
		if _, transport.TLSClientConfig, problems = restauth.TLS(settings, "listeners.https."); problems.Err() != nil {
			return 0, "", problems.Err()
		}
		transport.TLSClientConfig.ServerName = name
	}
	users, err := restauth.ReadUsers(settings)
	if err != nil {
		return 0, "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String()+"/health", nil)
	if err != nil {
		return 0, "", err
	}
	users.Sign(request)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, "", fmt.Errorf("no answer from the worker at %s: %w", target, err)
	}
	defer response.Body.Close()
	var answer struct{ Status, Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer) // The status code decides.
	return response.StatusCode, strings.TrimSuffix(cmp.Or(answer.Status, response.Status)+": "+answer.Message, ": "), nil
}

// localListener returns where the advertised listener is reached from this machine, and the name for
// which other workers expect its certificate. The advertised address itself may lead to another worker.
func localListener(settings map[string]string) (target *url.URL, name string, err error) {
	values, _ := runtime.WorkerKeys().Parse(settings) // The worker reports these problems.
	for _, address := range values.List("listeners") {
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" {
			return nil, "", fmt.Errorf("listeners: %s is not of the form http://host:port or https://host:port", address)
		}
		if cmp.Or(values.String("rest.advertised.listener"), u.Scheme) != u.Scheme {
			continue
		}
		if u.Port() == "0" {
			return nil, "", fmt.Errorf("listeners: %s takes any free port, so the worker cannot be found; give it a fixed one", address)
		}
		host, name := u.Hostname(), u.Hostname()
		if host == "" || net.ParseIP(host).IsUnspecified() {
			machine, _ := os.Hostname()
			// Go's wildcard listeners take IPv4 too, even "[::]".
			host, name = "127.0.0.1", cmp.Or(machine, "localhost")
		}
		return &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(host, u.Port())}, cmp.Or(values.String("rest.advertised.host.name"), name), nil
	}
	return nil, "", errors.New("listeners: none suits rest.advertised.listener")
}
