package settings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
	"github.com/tidemark/tidemark/internal/outlet/survey"
)

// Draft writes the settings of a mirror. Its URL holds no credentials, or else is a secret itself.
func (w Worker) Draft(r survey.Request) (survey.Draft, config.Problems) {
	location, err := w.databases.Locate(r.URL)
	if err != nil {
		return survey.Draft{}, config.Problems{{Key: jdbcurl.Key, Message: err.Error()}}
	}
	private := location.Private
	if location.HasAccounts {
		private["user"] = cmp.Or(r.Given.User, private["user"], r.Fallback.User)
		private["password"] = cmp.Or(r.Given.Password, private["password"], r.Fallback.Password)
	}
	url := survey.Setting{Key: jdbcurl.Key, Value: location.URL}
	if location.IsSecret {
		url.Secret = "url"
	}
	d := survey.Draft{Name: cmp.Or(r.Name, fitForTopic(location.Name), "mirror")}
	d.Settings = []survey.Setting{url, {Key: "connection.user", Value: private["user"]}}
	delete(private, "user")
	for _, secret := range slices.Sorted(maps.Keys(private)) {
		d.Settings = append(d.Settings, survey.Setting{Key: "connection." + secret, Value: private[secret], Secret: secret})
	}
	d.Settings = append(d.Settings, survey.Setting{Key: "topic.prefix", Value: fitForTopic(d.Name) + "."}, survey.Setting{Key: "mode", Value: string(Auto)})
	if r.Log {
		d.Settings = append(d.Settings, survey.Setting{Key: "capture", Value: "log"})
	}
	d.Settings = slices.DeleteFunc(d.Settings, func(s survey.Setting) bool { return s.Value == "" })

	// The URL is judged as it was given, or what Split has left out would go unreported.
	raw := map[string]string{"name": d.Name}
	for _, s := range d.Settings {
		raw[s.Key] = s.Value
	}
	raw[jdbcurl.Key] = r.URL
	_, problems := w.Parse(raw)
	return d, problems
}
