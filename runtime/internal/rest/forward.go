package rest

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/base/backoff"
	"github.com/tidemark/tidemark/internal/java/keystore"
	"github.com/tidemark/tidemark/runtime/internal/cluster"
	"github.com/tidemark/tidemark/runtime/internal/control"
)

const (
	// forwardedHeader marks a request from another worker, which is not passed on again.
	forwardedHeader = "Tidemark-Forwarded"
	// notHereHeader marks the refusal of such a request by a worker that did nothing with it.
	notHereHeader = "Tidemark-Not-Here"
)

func newPeerClient(secure *tls.Config) *http.Client {
	return &http.Client{
		// Each request has its own connection, so a failure to connect proves that nothing was done.
		Transport:     keystore.PerHost(&http.Transport{TLSClientConfig: secure, DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (c call) forwarded() bool { return c.Header.Get(forwardedHeader) != "" }

// onLeader runs a handler on the leader.
func onLeader(h handler) handler {
	return elsewhere(h, func(_ call, view cluster.View) (cluster.Member, error) { return view.Leader, nil })
}

// onOwner runs a handler on the worker that has the task in the path.
func onOwner(h handler) handler {
	return elsewhere(h, func(c call, view cluster.View) (cluster.Member, error) {
		id, err := c.task()
		return view.Owner(id), err
	})
}

// elsewhere runs a handler on the worker that where names. While the cluster is changing it waits,
// for as long as it takes to notice a dead worker and replace it.
func elsewhere(h handler, where func(call, cluster.View) (cluster.Member, error)) handler {
	return func(c call) (int, any, error) {
		patience := time.Now().Add(c.Settings.Millis("session.timeout.ms") + 10*time.Second)
		for {
			view := c.Herd.Cluster()
			member, err := where(c, view)
			if err != nil {
				return 0, nil, err
			}
			status, body, err := 0, any(nil), control.ErrElsewhere
			if member == view.Self {
				status, body, err = h(c)
			} else if member != "" && !c.forwarded() {
				status, body, err = c.forward(member)
			}
			if !errors.Is(err, control.ErrElsewhere) {
				return status, body, err
			}
			if c.forwarded() || time.Now().After(patience) || backoff.Sleep(c.Context(), 100*time.Millisecond) != nil {
				c.header.Set(notHereHeader, "true")
				return 0, nil, err
			}
		}
	}
}

// forward has another worker answer the request, under the caller's own credentials.
func (c call) forward(to cluster.Member) (int, any, error) {
	request, err := http.NewRequestWithContext(c.Context(), c.Method, to.URL()+c.URL.RequestURI(), bytes.NewReader(c.body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{forwardedHeader: {"true"}, "Content-Type": {"application/json"}, "Authorization": c.Header["Authorization"]}
	response, err := c.peers.Do(request)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return 0, nil, fmt.Errorf("%w: worker %s cannot be reached (%w); if it is running, check its rest.advertised.host.name", control.ErrElsewhere, to.ID(), dial)
	} else if err != nil {
		return 0, nil, fmt.Errorf("worker %s did not answer: %w", to.ID(), err)
	}
	defer response.Body.Close()
	if response.Header.Get(notHereHeader) != "" {
		return 0, nil, control.ErrElsewhere
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 256<<20))
	if err != nil || len(body) == 0 {
		return response.StatusCode, nil, err
	}
	if !json.Valid(body) {
		return 0, nil, fmt.Errorf("worker %s answered %s, and not in JSON", to.ID(), response.Status)
	}
	if _, name, ok := strings.Cut(response.Header.Get("Location"), "/connectors/"); ok {
		c.locate(name)
	}
	return response.StatusCode, json.RawMessage(body), nil
}

// locate points the response at a connector, given by its escaped name.
func (c call) locate(name string) {
	scheme := "http"
	if c.TLS != nil {
		scheme = "https"
	}
	c.header.Set("Location", scheme+"://"+c.Host+"/connectors/"+name)
}
