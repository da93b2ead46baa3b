package rest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/tidemark/tidemark/runtime/internal/setup"
)

// Server is the API on the worker's listeners.
type Server struct {
	// URL is where others reach this worker.
	URL *url.URL

	http    *http.Server
	serving sync.WaitGroup
	abort   context.CancelFunc
}

// Listen starts serving.
func Listen(worker *setup.Worker, api http.Handler, log *slog.Logger) (*Server, error) {
	if worker.Has("rest.extension.classes") {
		return nil, fmt.Errorf("rest.extension.classes: %s is not supported, and ignoring it could leave the API open", worker.String("rest.extension.classes"))
	}
	requests, abort := context.WithCancel(context.Background())
	s := &Server{abort: abort, http: &http.Server{
		Handler:           api,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      requestTimeout + 30*time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}}
	for _, address := range worker.List("listeners") {
		if err := s.listen(worker, address); err != nil {
			s.Close()
			return nil, fmt.Errorf("listeners: %s: %w", address, err)
		}
	}
	if s.URL == nil {
		return nil, fmt.Errorf("listeners: none is given")
	}
	return s, nil
}

func (s *Server) listen(worker *setup.Worker, address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || u.Port() == "" {
		return fmt.Errorf("expected the form http://host:port")
	}
	listener, err := net.Listen("tcp", u.Host)
	if err != nil {
		return err
	}
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // It returns when the server is closed.
	if s.URL == nil {
		s.URL = advertised(worker, u, listener.Addr())
	}
	return nil
}

func advertised(worker *setup.Worker, listener *url.URL, bound net.Addr) *url.URL {
	host := listener.Hostname()
	if host == "" || net.ParseIP(host).IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	_, port, _ := net.SplitHostPort(bound.String())
	return &url.URL{Scheme: listener.Scheme, Host: net.JoinHostPort(
		cmp.Or(worker.String("rest.advertised.host.name"), host), cmp.Or(worker.String("rest.advertised.port"), port))}
}

// Close cancels the requests under way, and waits for them.
func (s *Server) Close() {
	s.abort()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	s.serving.Wait()
}
