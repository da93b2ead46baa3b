package testrig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const (
	oauthAudience = "kafka"
	oauthScope    = "read write"
)

// startTokenEndpoint serves signed tokens for the client credentials of KafkaUser. It returns its URL,
// and a file with the key set that verifies the tokens.
func startTokenEndpoint(t testing.TB, c *Certificates) (url, keySet string) {
	t.Helper()
	encode := base64.RawURLEncoding.EncodeToString
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	point, err := key.PublicKey.Bytes()
	check(t, err)
	keySet = filepath.Join(tempDir(t), "jwks.json")
	check(t, os.WriteFile(keySet, fmt.Appendf(nil, `{"keys":[{"kty":"EC","crv":"P-256","kid":"1","x":%q,"y":%q}]}`,
		encode(point[1:33]), encode(point[33:])), 0o600))

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != KafkaUser || secret != KafkaPassword {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		if r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != oauthScope {
			http.Error(w, `{"error":"invalid_request"}`, http.StatusBadRequest)
			return
		}
		now := time.Now().Unix()
		claims := fmt.Appendf(nil, `{"sub":%q,"aud":%q,"iat":%d,"exp":%d}`, id, oauthAudience, now, now+3600)
		token := encode([]byte(`{"alg":"ES256","kid":"1"}`)) + "." + encode(claims)
		digest := sha256.Sum256([]byte(token))
		sigR, sigS, err := ecdsa.Sign(rand.Reader, key, digest[:])
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		signature := append(sigR.FillBytes(make([]byte, 32)), sigS.FillBytes(make([]byte, 32))...)
		fmt.Fprintf(w, `{"access_token":"%s.%s","token_type":"Bearer","expires_in":3600}`, token, encode(signature))
	}))
	server.TLS = c.ServerTLS(t)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests fail handshakes on purpose.
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL + "/token", keySet
}
