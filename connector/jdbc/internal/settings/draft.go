package settings

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/jdbcurl"
	"github.com/tidemark/tidemark/internal/outlet/survey"
)

// Draft writes the settings of a mirror. Its URL holds no credentials.
func (w Worker) Draft(r survey.Request) (survey.Draft, config.Problems) {
	var url jdbcurl.URL
	driver, err := db.For(r.URL)
	if err == nil {
		url, err = jdbcurl.Parse(r.URL, driver.Schemes)
	}
	if err != nil {
		return survey.Draft{}, config.Problems{{Key: jdbcurl.Key, Message: err.Error()}}
	}
	public, private := url.Split(r.URL, driver.Keys())

	name := url.Database
	if len(url.Hosts) == 0 {
		name = strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))
	} else {
		private["user"] = cmp.Or(r.Given.User, private["user"], r.Fallback.User)
		private["password"] = cmp.Or(r.Given.Password, private["password"], r.Fallback.Password)
	}
	d := survey.Draft{Name: cmp.Or(r.Name, fitForTopic(name), "mirror")}
	d.Settings = []survey.Setting{{Key: jdbcurl.Key, Value: public}, {Key: "connection.user", Value: private["user"]}}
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
