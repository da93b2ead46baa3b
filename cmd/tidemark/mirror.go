package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/command/plugins"
	"github.com/tidemark/tidemark/internal/outlet/survey"
)

// The variables that give an account. A drafted connector refers to its secrets by names with the same prefix.
const (
	variablePrefix   = "DB_"
	userVariable     = variablePrefix + "USER"
	passwordVariable = variablePrefix + "PASSWORD"
)

// mirrorFlags is what init and dev take beside a URL.
type mirrorFlags struct {
	name  string
	log   bool
	login survey.Login
}

func (f *mirrorFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.name, "name", "", "name of the URL's connector, and prefix of its topics (default: the database's)")
	flags.BoolVar(&f.log, "follow-log", false, "also follow the database's log, so that every change is sent within a second")
	flags.StringVar(&f.login.User, "user", "", "the database account (default: the URL's, or $"+userVariable+")")
	flags.StringVar(&f.login.Password, "password", "", "its password, which other users of this machine can then see (default: the URL's, or $"+passwordVariable+")")
}

// mirror is the connector for a whole database, and how it would fare.
type mirror struct {
	name string
	// settings begin with the class, and hold the secrets themselves.
	settings []survey.Setting
	survey.Findings
}

// survey drafts the connector for a URL, and looks at its database.
func (f *mirrorFlags) survey(ctx context.Context, url string) (m mirror, err error) {
	plugin := plugins.All(config.FromEnvironment(os.Environ())).Connectors[0]
	source, ok := plugin.Source.(survey.Source)
	if !ok {
		return m, withCode(exitFailed, errors.New(plugin.Class+" cannot mirror a database"))
	}
	fallback := survey.Login{User: os.Getenv(userVariable), Password: os.Getenv(passwordVariable)}
	draft, problems := source.Draft(survey.Request{URL: url, Name: f.name, Log: f.log, Given: f.login, Fallback: fallback})
	if err := problems.Err(); err != nil {
		return m, withCode(exitSettings, errors.New(withLoginHint(err.Error())))
	}
	m.name, m.settings = draft.Name, append([]survey.Setting{{Key: "connector.class", Value: plugin.Class}}, draft.Settings...)
	raw, secrets := map[string]string{"name": m.name}, map[string]string{}
	for _, s := range m.settings {
		raw[s.Key] = s.Value
		if s.Secret != "" {
			secrets[s.Key] = s.Value
		}
	}
	if m.Findings, err = source.Survey(ctx, raw); err != nil {
		return m, withCode(exitFailed, errors.New(withLoginHint(config.Redactor(secrets)(err.Error()))))
	}
	m.Problems = append(problems, m.Problems...)
	return m, nil
}

// withLoginHint says how to give an account, if a message is about one.
func withLoginHint(message string) string {
	if !strings.Contains(message, "user") && !strings.Contains(message, "password") {
		return message
	}
	return message + "\nTo give an account, use --user or set " + userVariable + ", and set " + passwordVariable + "."
}

// withReferences returns the settings with a variable in place of each secret, and the values of those variables.
func (m mirror) withReferences(prefix string) (settings orderedSettings, variables map[string]string) {
	variables = map[string]string{}
	for _, s := range m.settings {
		if s.Secret != "" {
			variable := prefix + strings.ToUpper(s.Secret)
			variables[variable], s.Value = s.Value, "${env:"+variable+"}"
		}
		settings = append(settings, s)
	}
	return settings, variables
}

// isURL tells a URL from a file's name. One that lacks jdbc: counts too, so that no error quotes its password.
func isURL(argument string) bool {
	return strings.HasPrefix(strings.ToLower(argument), "jdbc:") || strings.Contains(argument, "://")
}
