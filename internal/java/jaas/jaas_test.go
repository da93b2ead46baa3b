package jaas_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidemark/tidemark/internal/java/jaas"
)

func valid() map[string]map[string]string {
	return map[string]map[string]string{
		`a.Module required;`:                                                  {},
		`a.Module required username="u" password="p";`:                        {"username": "u", "password": "p"},
		"\ta.Module REQUIRED\r\n username = 'u'\n password=p-1\n;\n":          {"username": "u", "password": "p-1"},
		`a.Module optional p="a;b=c 'd' // e /* f" q='"' empty="";`:           {"p": "a;b=c 'd' // e /* f", "q": `"`, "empty": ""},
		`a.Module required p="\"\\\t\q\101\0\477é";`:                          {"p": "\"\\\tqA\x00'7é"},
		"/* x */ a.Module required // y\n ssl.key_1=\"1\"n=\"2\" n=3; // end": {"ssl.key_1": "1", "n": "3"},
	}
}

func malformed() map[string]string {
	return map[string]string{
		``:                                      "class of a login module",
		`"a.Module required p='hunter2';"`:      "class of a login module at character 1",
		`a.Module p="hunter2";`:                 `"required" after the class at character 10`,
		`a.Module required p="hunter2"`:         "semicolon",
		`a.Module required p="hunter2;`:         "closing quote",
		"a.Module required p=\"hunter2\n\";":    "closing quote",
		`a.Module required p="a"hunter2";`:      `name="value"`,
		`a.Module required p=“hunter2”;`:        "straight quotes",
		`a.Module required u="u", p="hunter2";`: `name="value" at character 24`,
		`a.Module required; b.Module required;`: "one login module",
		`KafkaClient { a.Module required; };`:   "JAAS file",
	}
}

func TestOptionsAreRead(t *testing.T) {
	for text, want := range valid() {
		got, err := jaas.Parse(text)
		if diff := cmp.Diff(jaas.Module{Class: "a.Module", Options: want}, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", text, err, diff)
		}
	}
}

func TestMistakesAreNamedWithoutThePassword(t *testing.T) {
	for text, want := range malformed() {
		if _, err := jaas.Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range valid() {
		f.Add(text)
	}
	for text := range malformed() {
		f.Add(text)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := jaas.Parse(`M required p="` + escape(text) + `";`); err != nil || m.Options["p"] != text {
			t.Fatalf("as a value, read back as %q, %v", m.Options["p"], err)
		}
		m, err := jaas.Parse(text)
		if err != nil {
			return
		}
		written := m.Class + " required"
		for name, value := range m.Options {
			written += fmt.Sprintf(` %s="%s"`, name, escape(value))
		}
		if again, err := jaas.Parse(written + ";"); err != nil || !cmp.Equal(m, again) {
			t.Fatalf("%v was read back as %v, %v", m, again, err)
		}
	})
}
