package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Hidden stands in for a secret wherever one would be shown.
const Hidden = "[hidden]"

var (
	secretKey = regexp.MustCompile(`(?i)(password\d?|passwd|secret|\.salt|\.token|jaas\.config|user\.info|keystore\.key|` +
		`query\.masked|connection\.url|header\.authorization)$`)
	// embedded finds the secrets inside URLs and JAAS lines, malformed ones too.
	embedded = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(?:password\d?|passwd|pwd|secret|token)\s*=\s*"((?:[^"\\]|\\.)+)"`),
		regexp.MustCompile(`(?i)(?:password\d?|passwd|pwd|secret|token)\s*=\s*'((?:[^'\\]|\\.)+)'`),
		regexp.MustCompile(`(?i)(?:password\d?|passwd|pwd|secret|token)\s*=\s*([^&\s"][^&]*)`),
		regexp.MustCompile(`(?i)(?:password\d?|passwd|pwd|secret|token)\s*=\s*([^&;,)\s"]+)`),
		regexp.MustCompile(`//[^/:@\s]*:([^\s]+?)@[^@/\s,]*(?:[/,?]|$)`),
		regexp.MustCompile(`(?i)^jdbc:oracle:\w+:[^/@]+/([^@]+)@`),
	}
)

// IsSecret reports whether a key's value may hold a secret, judging by its name.
func IsSecret(key string) bool { return secretKey.MatchString(key) }

// Redactor returns a function that removes the secrets of settings from a text. It is the second
// line of defence, for messages from drivers and servers: our own never include a secret.
func Redactor(settings map[string]string) func(string) string {
	var secrets []string
	for key, value := range settings {
		value = strings.TrimSpace(value)
		if IsSecret(key) {
			secrets = append(secrets, value)
		}
		if _, password, ok := strings.Cut(value, ":"); ok && strings.HasSuffix(key, "user.info") {
			secrets = append(secrets, password)
		}
		if !IsSecret(key) && !strings.HasSuffix(key, "url") {
			continue
		}
		for _, pattern := range embedded {
			for _, m := range pattern.FindAllStringSubmatch(value, -1) {
				decoded, _ := url.QueryUnescape(m[1])
				secrets = append(secrets, m[1], decoded)
			}
		}
	}
	// Longest first, or a secret that starts another would leave the other's tail showing.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, s := range secrets {
		// Blanking every "a" would garble a message, and give the secret away in doing so. An unresolved
		// reference is no secret, and messages need to name it.
		if len(s) >= 4 && reference.FindString(s) != s && shellVariable.FindString(s) != s {
			pairs = append(pairs, s, Hidden)
		}
	}
	return strings.NewReplacer(pairs...).Replace
}
