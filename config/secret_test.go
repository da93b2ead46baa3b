package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const providerPackage = "org.apache.kafka.common.config.provider."

func TestProvidersResolveWhatTheyAreAllowedTo(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "secrets")
	same(t, "error", os.Mkdir(dir, 0o700), nil)
	for name, text := range map[string]string{"secrets/db": "password=p$1\nnested=${env:DB_USER}", "secrets/token": "t", "secrets-old": "password=old"} {
		same(t, "error", os.WriteFile(filepath.Join(root, name), []byte(text), 0o600), nil)
	}
	t.Setenv("DB_USER", "ada")
	t.Setenv("OTHER", "x")
	providers, problems := NewProviders(map[string]string{
		"config.providers":            "file, dir,env",
		"config.providers.file.class": providerPackage + "FileConfigProvider", "config.providers.file.param.allowed.paths": dir,
		"config.providers.dir.class": providerPackage + "DirectoryConfigProvider",
		"config.providers.env.class": providerPackage + "EnvVarConfigProvider", "config.providers.env.param.allowlist.pattern": "DB_.*",
	})
	same(t, "problems", problems, nil)

	for _, c := range []struct {
		value, want, problem string
		refused              bool
	}{
		{value: "${env:DB_USER}:${file:DIR/db:password}@${dir:DIR:token}", want: "ada:p$1@t"},
		{value: "${file:DIR/db:nested}", want: "${env:DB_USER}"},
		{value: "${topic}-$1", want: "${topic}-$1"},
		{value: "${vault:db:password}", want: "${vault:db:password}", problem: `no provider "vault"`},
		{value: "${DB_USER}", want: "${DB_USER}", problem: "${env:DB_USER}"},
		{value: "${file:DIR/db:user}", problem: "no such key", refused: true},
		{value: "${file:DIR/gone:user}", problem: "no such file", refused: true},
		{value: "${file:DIR-old:password}", problem: "allowed.paths", refused: true},
		{value: "${file:DIR/../secrets-old:password}", problem: "allowed.paths", refused: true},
		{value: "${dir:DIR:../secrets-old}", problem: "directly in it", refused: true},
		{value: "${env:OTHER}", problem: "allowlist.pattern", refused: true},
		{value: "${env:DB_UNSET}", problem: "not set", refused: true},
	} {
		resolved, problems := providers.Resolve(map[string]string{"key": strings.ReplaceAll(c.value, "DIR", dir)})
		text := strings.Join(messages(problems), "\n")
		if (problems.Err() != nil) != c.refused || !strings.Contains(text, c.problem) || c.problem == "" && text != "" || !c.refused && resolved["key"] != c.want {
			t.Errorf("%s: got %q with problems %q", c.value, resolved["key"], text)
		}
	}
}

func TestAnUnknownProviderIsRefusedByName(t *testing.T) {
	_, problems := NewProviders(map[string]string{"config.providers": "vault,lost", "config.providers.vault.class": "com.example.Vault"})
	same(t, "problems", messages(problems), []string{
		"config.providers.vault.class: com.example.Vault is not supported; use FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider",
		"config.providers.lost.class: is required",
	})
}

func TestRedactorHidesSecretsWhereverTheyAreSet(t *testing.T) {
	for _, c := range []struct{ key, value, secret string }{
		{"connection.password", " s3cret ", "s3cret"},
		{"connection.password", "pa${ss:w}ord", "pa${ss:w}ord"},
		{"connection.url", "jdbc:mysql://db/a?user=u&password=s3%26cret&x=1", "s3&cret"},
		{"connection.url", "jdbc:mysql://u:s3@cret@db/a", "s3@cret"},
		{"connection.url", "jdbc:sqlserver://db;password=s3cret;x=1", "s3cret"},
		{"connection.url", "jdbc:oracle:thin:u/s3cret@db", "s3cret"},
		{"value.converter.schema.registry.url", "https://u:s3cret@a,https://u:0ther@b", "0ther"},
		{"value.converter.basic.auth.user.info", "u:s3cret", "s3cret"},
		{"value.converter.bearer.auth.token", "s3cret", "s3cret"},
		{"producer.override.sasl.jaas.config", `Module required username="u" password="s3 cret";`, "s3 cret"},
		{"sasl.jaas.config", `Module required username='u' password='s3 cret';`, "s3 cret"},
		{"ssl.keystore.key", "s3cret", "s3cret"},
		{"query.masked", "SELECT 1", "SELECT 1"},
	} {
		redact := Redactor(map[string]string{c.key: c.value, "connection.user": "refused"})
		same(t, c.value, redact("refused <"+c.secret+">"), "refused <"+Hidden+">")
	}
	same(t, "a secret that starts another", Redactor(map[string]string{"a.password": "s3cret", "b.password": "s3cret-too"})("s3cret-too"), Hidden)
	const unresolved = "${file:/run/db:password}"
	same(t, "a reference", Redactor(map[string]string{"password": unresolved})(unresolved), unresolved)
}
