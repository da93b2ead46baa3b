package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/api/restauth"
	"github.com/tidemark/tidemark/internal/setup"
)

// Server is the API on the worker's listeners.
type Server struct {
	*API
	// URL is where others reach this worker.
	URL *url.URL

	settings *setup.Worker
	log      *slog.Logger
	gate     gate
	requests context.Context
	abort    context.CancelFunc
	servers  []*http.Server
	serving  sync.WaitGroup
}

// Listen starts serving. Until Serve is called, it answers that the worker is starting.
func Listen(worker *setup.Worker, log *slog.Logger) (*Server, error) {
	s := &Server{settings: worker, log: log}
	var err error
	if s.gate, err = newGate(worker); err != nil {
		return nil, err
	}
	server, client, problems := restauth.TLS(worker.Settings, "listeners.https.")
	adminServer, _, found := restauth.TLS(worker.Settings, "admin.listeners.https.", "listeners.https.")
	if len(config.Under(worker.Settings, "admin.listeners.https.")) > 0 {
		problems.Add("", found)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	for _, p := range problems {
		log.Warn(p.String())
	}
	s.API = newAPI(client)
	s.requests, s.abort = context.WithCancel(context.Background())

	_, apart := worker.Settings["admin.listeners"]
	isAdmin := func(path string) bool { return strings.HasPrefix(path, "/admin") }
	err = errors.Join(
		s.listenAll("listeners", server, func(path string) bool { return !apart || !isAdmin(path) }),
		s.listenAll("admin.listeners", adminServer, isAdmin))
	if err == nil && s.URL == nil {
		err = errors.New("listeners: none suits rest.advertised.listener")
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) listenAll(key string, secure *tls.Config, serves func(path string) bool) error {
	for _, address := range s.settings.List(key) {
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" {
			return fmt.Errorf("%s: %s is not of the form http://host:port or https://host:port", key, address)
		}
		if u.Scheme == "https" && len(secure.Certificates) == 0 {
			return fmt.Errorf("%s: %s needs a certificate; set %s.https.ssl.keystore.location", key, address, key)
		}
		listener, err := net.Listen("tcp", u.Host)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		bound, _ := listener.Addr().(*net.TCPAddr)
		if mutual := u.Scheme == "https" && secure.ClientAuth == tls.RequireAndVerifyClientCert; !bound.IP.IsLoopback() && s.gate.users == nil && !mutual {
			s.log.Warn("the REST API listens beyond loopback without authentication, so whoever reaches it can read the connectors' passwords", "listener", address)
		}
		if wanted := s.settings.String("rest.advertised.listener"); s.URL == nil && key == "listeners" && (wanted == "" || wanted == u.Scheme) {
			s.URL = s.advertised(u, bound)
		}
		if u.Scheme == "https" {
			listener = tls.NewListener(listener, secure)
		}
		server := &http.Server{
			Handler:           s.gate.guard(s.API, serves),
			BaseContext:       func(net.Listener) context.Context { return s.requests },
			ReadHeaderTimeout: headerTimeout,
			ReadTimeout:       bodyTimeout,
			WriteTimeout:      requestTimeout + bodyTimeout,
			IdleTimeout:       time.Minute,
			MaxHeaderBytes:    64 << 10,
			ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		}
		s.servers = append(s.servers, server)
		s.serving.Go(func() { _ = server.Serve(listener) }) // It returns when the server is closed.
	}
	return nil
}

func (s *Server) advertised(listener *url.URL, bound *net.TCPAddr) *url.URL {
	host := listener.Hostname()
	if bound.IP.IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return &url.URL{Scheme: listener.Scheme, Host: net.JoinHostPort(
		cmp.Or(s.settings.String("rest.advertised.host.name"), host), cmp.Or(s.settings.String("rest.advertised.port"), fmt.Sprint(bound.Port)))}
}

// Serve starts answering for a worker.
func (s *Server) Serve(w *Worker) {
	s.worker.Store(w)
	s.serving.Go(func() { s.history.Follow(s.requests, w.Herd) })
}

// Close cancels the requests under way, and waits for them.
func (s *Server) Close() {
	s.abort()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for _, server := range s.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	s.serving.Wait()
}
