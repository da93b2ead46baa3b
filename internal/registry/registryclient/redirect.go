package registryclient

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const mostRedirects = 5

// follow makes a request, and makes it again wherever it is redirected. It returns a redirect that it will not follow.
func (c *Client) follow(first *http.Request) (*http.Response, error) {
	request := first
	for redirects := 0; ; redirects++ {
		response, err := c.http.Do(request)
		if err != nil {
			return nil, err
		}
		target := redirection(response)
		if target == nil || redirects == mostRedirects {
			return response, nil
		}
		_ = response.Body.Close() // Nothing in it is wanted.
		request = first.Clone(first.Context())
		request.URL = target
		request.Body, _ = first.GetBody() // It is in memory.
		if target.Host != first.URL.Host {
			request.Host = ""
		}
		if !strings.EqualFold(target.Hostname(), first.URL.Hostname()) {
			request.Header = standardHeaders() // The others may be credentials.
		}
	}
}

// redirection returns nil for an answer that is no redirect, or would lead out of TLS.
func redirection(response *http.Response) *url.URL {
	redirects := []int{http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}
	target, err := response.Location()
	if err != nil || !slices.Contains(redirects, response.StatusCode) {
		return nil
	}
	if target.Scheme != "https" && target.Scheme != response.Request.URL.Scheme {
		return nil
	}
	return target
}
