// Package ui is the status page: its files, the verdict on each table, and the history that it charts.
package ui

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed assets/page.html
	markup string
	//go:embed assets/page.css
	style string
	//go:embed assets/*.js
	scripts embed.FS
)

// joinScripts puts each script after those that it uses.
func joinScripts() string {
	script := "'use strict';\n"
	for _, name := range []string{"elements", "format", "view", "charts", "answer", "details", "list", "page"} {
		text, err := scripts.ReadFile("assets/" + name + ".js")
		if err != nil {
			panic(err) // The files are part of the binary.
		}
		script += string(text)
	}
	return script
}

// Page serves the page as one document, so that it works under any path that a proxy gives it. Its
// policy allows only its own script and style, and no text to be parsed as HTML.
func Page() http.Handler {
	script := joinScripts()
	document := strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(markup)
	policy := fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'", hash(script), hash(style))
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = io.WriteString(w, document) // The client has gone.
	})
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
