package api

import (
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// step is one request of the script that both kinds of worker are given.
type step struct {
	// code is what the Java worker answers.
	code    int
	request string
	body    any

	contentType string
	// awaited are texts that the answer comes to hold. Until then the request is repeated.
	awaited []string
	repeat  bool
	// exact demands equal JSON, and not only equal shapes.
	exact bool
	// view takes out of both answers what depends on the connector class or on timing.
	view func(any) any
	// ours is our code where it is meant to differ.
	ours int
}

func call(code int, request string) step { return step{code: code, request: request} }
func send(code int, request string, body any) step {
	return step{code: code, request: request, body: body}
}

func (s step) until(texts ...string) step   { s.repeat, s.awaited = true, texts; return s }
func (s step) exactly() step                { s.exact = true; return s }
func (s step) seen(view func(any) any) step { s.view = view; return s }
func (s step) as(contentType string) step   { s.contentType = contentType; return s }
func (s step) butOurs(code int) step        { s.ours = code; return s }

type object = map[string]any

// with returns settings with one more, which need not be a string.
func with(settings harness.Settings, key string, value any) object {
	o := object{}
	for k, v := range settings {
		o[k] = v
	}
	o[key] = value
	return o
}

// script covers every public route. Each part leaves no connector behind.
func script(c harness.Settings) []step {
	return slices.Concat(workerSteps(), lifeSteps(c), offsetSteps(c), creationSteps(c), absentSteps(c), pluginSteps(c), loggerSteps(), differences(c))
}

const (
	taskRunning  = `"id":0,"state":"RUNNING"`
	noTasks      = `"tasks":[]`
	validatePath = "/connector-plugins/JdbcSourceConnector/config/validate"
)

func workerSteps() []step {
	return []step{
		call(200, "GET /"),
		call(200, "GET /health"),
		call(200, "GET /connectors").exactly(),
		call(200, "GET /connectors/").exactly(),
		call(200, "GET /connectors?expand=status&expand=info").exactly(),
		call(200, "HEAD /connectors"),
		call(404, "GET /nothing"),
		call(404, "GET /connectors/a/nothing"),
		call(405, "DELETE /connectors"),
		call(405, "GET /connectors/a/pause"),
		send(415, "POST /connectors", `{}`).as("text/plain"),
		send(415, "PUT /connectors/a/config", `{}`).as("application/x-www-form-urlencoded"),
	}
}

func lifeSteps(c harness.Settings) []step {
	running := call(200, "GET /connectors/a/status").until(`"connector":{"state":"RUNNING"`, taskRunning)
	planned := call(200, "GET /connectors/a").until(`"task":0`).exactly()
	return []step{
		send(201, "POST /connectors", object{"name": "a", "config": c}).exactly(),
		running,
		call(200, "GET /connectors").exactly(),
		call(200, "GET /connectors?expand=status"),
		call(200, "GET /connectors?expand=info").exactly(),
		call(200, "GET /connectors?expand=status&expand=info"),
		call(200, "GET /connectors?expand=nothing").exactly(),
		call(200, "GET /connectors/a").exactly(),
		call(200, "GET /connectors/a/").exactly(),
		call(200, "GET /connectors/a/config").exactly(),
		call(200, "GET /connectors/a/tasks").seen(taskClassOnly).exactly(),
		call(200, "GET /connectors/a/tasks/0/status"),
		call(404, "GET /connectors/a/tasks/7/status"),
		call(404, "GET /connectors/a/tasks/x/status"),
		call(404, "POST /connectors/a/tasks/7/restart"),
		call(404, "POST /connectors/a/tasks/-1/restart"),
		call(200, "GET /connectors/a/topics").until(c["topic.prefix"]).exactly(),
		call(202, "PUT /connectors/a/topics/reset"),
		call(200, "GET /connectors/a/topics").until(`"topics":[]`).exactly(),

		send(409, "POST /connectors", object{"name": "a", "config": c}),
		send(400, "POST /connectors", object{"name": "a", "config": c.With("tasks.max", "0")}),

		call(204, "POST /connectors/a/restart"),
		running,
		call(204, "POST /connectors/a/restart?includeTasks=perhaps"),
		running,
		call(202, "POST /connectors/a/restart?includeTasks=true&onlyFailed=true"),
		call(204, "POST /connectors/a/tasks/0/restart"),
		running,

		call(202, "PUT /connectors/a/pause"),
		call(202, "PUT /connectors/a/pause"),
		call(200, "GET /connectors/a/status").until(`"connector":{"state":"PAUSED"`, `"id":0,"state":"PAUSED"`),
		call(202, "PUT /connectors/a/resume"),
		running,
		call(202, "POST /connectors/a/restart?includeTasks=true"),
		running,

		send(200, "PUT /connectors/a/config", with(c, "tasks.max", 1)).exactly(),
		planned,
		send(200, "PATCH /connectors/a/config", `{"tasks.max":null,"validate.non.null":false,"ratio":1.0}`).exactly(),
		planned,
		send(200, "PATCH /connectors/a/config", `{}`).exactly(),
		send(400, "PATCH /connectors/a/config", `{"poll.interval.ms":"soon"}`),
		send(400, "PATCH /connectors/a/config", `{"connection.url":null}`),
		send(400, "PUT /connectors/a/config", c.With("name", "b")),
		call(200, "GET /connectors/a/config").exactly(),
		running,

		call(204, "PUT /connectors/a/stop"),
		call(204, "PUT /connectors/a/stop"),
		call(200, "GET /connectors/a/status").until(`"STOPPED"`, noTasks),
		call(200, "GET /connectors/a").until(noTasks).exactly(),
		call(200, "GET /connectors/a/tasks").exactly(),
		call(404, "GET /connectors/a/tasks/0/status"),
		send(200, "PUT /connectors/a/config", c).exactly(),
		call(200, "GET /connectors/a/status").until(`"STOPPED"`, noTasks),
		call(202, "PUT /connectors/a/resume"),
		running,
		call(204, "DELETE /connectors/a"),
		call(404, "GET /connectors/a/status").until(),
		call(404, "GET /connectors/a"),

		// The broker refuses this topic's name, which fails the task and not the connector.
		send(201, "PUT /connectors/f/config", c.With("transforms", "r", "transforms.r.type", "org.apache.kafka.connect.transforms.RegexRouter",
			"transforms.r.regex", ".*", "transforms.r.replacement", "not a topic")).exactly(),
		call(200, "GET /connectors/f/status").until(`"connector":{"state":"RUNNING"`, `"FAILED"`),
		call(200, "GET /connectors/f/tasks/0/status"),
		call(202, "POST /connectors/f/restart?includeTasks=true&onlyFailed=true"),
		call(204, "DELETE /connectors/f"),
	}
}

func offsetAt(offset any) object {
	return object{"offsets": []object{{"partition": object{"protocol": "1", "table": "t"}, "offset": offset}}}
}

func offsetSteps(c harness.Settings) []step {
	return []step{
		// Without lookback, our offsets have no fields of our own.
		send(201, "PUT /connectors/o/config", c.With("late.lookback.ms", "0")).exactly(),
		call(200, "GET /connectors/o/offsets").until("incrementing"),
		send(400, "PATCH /connectors/o/offsets", offsetAt(object{"incrementing": 7})),
		call(400, "DELETE /connectors/o/offsets"),
		call(204, "PUT /connectors/o/stop"),
		call(200, "GET /connectors/o/status").until(`"STOPPED"`, noTasks),
		send(200, "PATCH /connectors/o/offsets", offsetAt(object{"incrementing": 7})),
		call(200, "GET /connectors/o/offsets").exactly(),
		send(400, "PATCH /connectors/o/offsets", `{"offsets":[]}`),
		send(400, "PATCH /connectors/o/offsets", `{}`),
		send(500, "PATCH /connectors/o/offsets", offsetAt(object{"incrementing": object{"a": 1}})),
		send(200, "PATCH /connectors/o/offsets", offsetAt(nil)),
		call(200, "GET /connectors/o/offsets").exactly(),
		send(200, "PATCH /connectors/o/offsets", offsetAt(object{"incrementing": 8})),
		call(204, "DELETE /connectors/o"),
		call(404, "GET /connectors/o/status").until(),
		send(201, "POST /connectors", object{"name": "o", "config": c, "initial_state": "STOPPED"}).exactly(),
		call(200, "GET /connectors/o/status").until(`"STOPPED"`),
		call(200, "GET /connectors/o/offsets").exactly(),
		call(200, "DELETE /connectors/o/offsets"),
		call(200, "DELETE /connectors/o/offsets"),
		call(200, "GET /connectors/o/offsets").exactly(),
		call(204, "DELETE /connectors/o"),
	}
}

func creationSteps(c harness.Settings) []step {
	return []step{
		send(201, "POST /connectors/", object{"name": " p ", "config": c.With("connector.class", "JdbcSource"), "initial_state": "paused"}).exactly(),
		call(200, "GET /connectors/p/status").until(`"connector":{"state":"PAUSED"`).seen(connectorOnly),
		call(204, "DELETE /connectors/p"),
		send(201, "POST /connectors", object{"name": "café crème+1", "config": c, "initial_state": "STOPPED"}).exactly(),
		call(200, "GET /connectors/caf%C3%A9%20cr%C3%A8me+1").exactly(),
		call(204, "DELETE /connectors/caf%C3%A9%20cr%C3%A8me%2B1"),
		send(201, "PUT /connectors/a%20b/config", c).exactly(),
		call(204, "DELETE /connectors/a%20b"),

		send(400, "POST /connectors", object{"config": c}),
		send(400, "POST /connectors", object{"config": c.With("name", "b")}),
		send(400, "POST /connectors", object{"name": " ", "config": c}),
		send(400, "POST /connectors", object{"name": "a\u0001b", "config": c}),
		send(400, "POST /connectors", object{"name": "b", "config": c.With("name", "c")}),
		send(400, "POST /connectors", object{"name": "b", "config": object{}}),
		send(400, "POST /connectors", object{"name": "b", "config": c.With("connection.url", "")}),
		send(400, "POST /connectors", object{"name": "b", "config": c.With("mode", "sideways")}),
		send(400, "POST /connectors", object{"name": "b", "config": c.With("transforms", "x")}),
		send(400, "POST /connectors", object{"name": "b", "config": c.With("value.converter", "no.such.Converter")}),
		send(400, "POST /connectors", object{"name": "b", "config": c.With("connector.class", "no.such.Connector")}),
		send(400, "PUT /connectors/b/config", c.With("poll.interval.ms", "soon")),
		send(400, "PUT /connectors/b/config", c.With("connector.class", "")),
		send(400, "PUT /connectors/b/config", c.With("connector.class", "no.such.Connector")),
		call(200, "GET /connectors").until("[]").exactly(),
	}
}

func absentSteps(c harness.Settings) []step {
	steps := []step{
		send(404, "PATCH /connectors/absent/config", c),
		send(404, "PATCH /connectors/absent/offsets", offsetAt(nil)),
		call(200, "GET /connectors/absent/topics").exactly(),
		call(202, "PUT /connectors/absent/topics/reset"),
	}
	routes := map[string][]string{
		"GET":    {"", "/config", "/status", "/tasks", "/tasks/0/status", "/offsets"},
		"POST":   {"/restart", "/restart?includeTasks=true", "/tasks/0/restart"},
		"PUT":    {"/pause", "/resume", "/stop"},
		"DELETE": {"", "/offsets"},
	}
	for _, method := range slices.Sorted(maps.Keys(routes)) {
		for _, route := range routes[method] {
			steps = append(steps, call(404, method+" /connectors/absent"+route))
		}
	}
	return steps
}

func pluginSteps(c harness.Settings) []step {
	c = c.With("name", "v")
	validate := func(settings any, keys ...string) step {
		return send(200, "PUT "+validatePath, settings).seen(verdictsOn(keys...)).exactly()
	}
	cast := c.With("transforms", "x", "transforms.x.type", "org.apache.kafka.connect.transforms.Cast$Value")
	return []step{
		call(200, "GET /connector-plugins").seen(withoutSinks),
		call(200, "GET /connector-plugins/?connectorsOnly=true").seen(withoutSinks),
		call(200, "GET /connector-plugins?connectorsOnly=false").seen(withoutSinks),
		call(200, "GET /connector-plugins?connectorsOnly=perhaps").seen(withoutSinks),
		call(200, "GET /connector-plugins/io.confluent.connect.jdbc.JdbcSourceConnector/config").seen(definitionsOf(sharedKeys()...)).exactly(),
		call(200, "GET /connector-plugins/JdbcSource/config").seen(definitionsOf("name")).exactly(),
		call(200, "GET /connector-plugins/JsonConverter/config").seen(definitionsOf("schemas.enable", "decimal.format")).exactly(),
		call(200, "GET /connector-plugins/org.apache.kafka.connect.transforms.RegexRouter/config").seen(definitionsOf("regex", "replacement")).exactly(),
		call(200, "GET /connector-plugins/TopicNameMatches/config").seen(definitionsOf("pattern")).exactly(),
		call(404, "GET /connector-plugins/Nothing/config"),

		validate(c, "name", "mode", "tasks.max", "poll.interval.ms", "table.whitelist", "validate.non.null"),
		validate(c.With("connection.password", "secret"), "connection.password"),
		validate(c.With("connector.class", "JdbcSource"), "connector.class"),
		validate(c.With("name", ""), "name"),
		validate(c.With("connection.url", ""), "connection.url"),
		validate(c.With("tasks.max", "0"), "tasks.max"),
		validate(c.With("poll.interval.ms", "soon")),
		validate(with(c, "topic.prefix", nil)),
		validate(cast.With("transforms.x.spec", "id:string"), "transforms", "transforms.x.spec"),
		validate(cast, "transforms.x.spec"),
		send(400, "PUT /connector-plugins/Other/config/validate", c),
	}
}

// sharedKeys are some that both workers define for the connector, with every type among them.
func sharedKeys() []string {
	return []string{"name", "connector.class", "tasks.max", "tasks.max.enforce", "key.converter", "value.converter", "transforms", "predicates",
		"errors.tolerance", "errors.retry.timeout", "topic.creation.groups", "exactly.once.support", "transaction.boundary", "offsets.storage.topic",
		"connection.url", "connection.password", "connection.backoff.ms", "mode", "poll.interval.ms", "validate.non.null", "table.whitelist"}
}

func loggerSteps() []step {
	return []step{
		call(200, "GET /admin/loggers").seen(withoutRoot),
		call(200, "GET /admin/loggers/").seen(withoutRoot),
		call(200, "GET /admin/loggers/root").seen(withoutLevels),
		call(200, "GET /admin/loggers/ROOT").seen(withoutLevels),
		call(404, "GET /admin/loggers/a.b"),
		send(200, "PUT /admin/loggers/a.b.c", `{"level":"DEBUG"}`).exactly(),
		send(200, "PUT /admin/loggers/a.b?scope=nothing", `{"level":"warn"}`).exactly(),
		call(200, "GET /admin/loggers/a.b.c"),
		send(204, "PUT /admin/loggers/a.b?scope=cluster", `{"level":"TRACE"}`),
		call(200, "GET /admin/loggers/a.b").until("TRACE"),
		send(400, "PUT /admin/loggers/a.b", `{}`),
		send(404, "PUT /admin/loggers/a.b", `{"level":"LOUD"}`),
	}
}

// differences lists every request that is meant to be answered differently.
func differences(c harness.Settings) []step {
	return []step{
		// A body that is not JSON, or has the wrong shape, is the client's mistake.
		send(500, "POST /connectors", `{"name":`).butOurs(400),
		send(500, "POST /connectors", ``).butOurs(400),
		send(500, "POST /connectors", `[]`).butOurs(400),
		send(500, "POST /connectors", `{"name":"b"}`).butOurs(400),
		send(500, "POST /connectors", object{"name": "b", "config": c, "initial_state": "ASLEEP"}).butOurs(400),
		send(500, "POST /connectors", object{"name": "b", "config": with(c, "table.whitelist", []string{"t"})}).butOurs(400),
		send(500, "PUT "+validatePath, `{,}`).butOurs(400),
		send(500, "PUT "+validatePath, c.With("connector.class", "")).butOurs(400),
		send(500, "PUT /connector-plugins/Nothing/config/validate", c.With("connector.class", "Nothing")).butOurs(400),
		send(500, "PUT /admin/loggers/a.b", `level`).butOurs(400),

		// Either form of a connector's file is taken anywhere, and so is a saved answer.
		send(500, "POST /connectors", c.With("name", "b")).butOurs(201),
		send(500, "POST /connectors", object{"name": "b", "config": c, "colour": "red"}).butOurs(409),
		send(500, "PUT /connectors/b/config", object{"name": "b", "config": c}).butOurs(200),
		send(500, "PUT "+validatePath, object{"name": "b", "config": c}).butOurs(200),
		call(404, "DELETE /connectors/b").butOurs(204),

		send(201, "POST /connectors", object{"name": "d", "config": c, "initial_state": "STOPPED"}).exactly(),
		call(200, "GET /connectors/d/status").until(`"STOPPED"`),
		send(500, "PATCH /connectors/d/config", `[]`).butOurs(400),
		send(500, "PATCH /connectors/d/offsets", `{"offsets":7}`).butOurs(400),

		// Java stores a null, and then cannot start the connector.
		send(200, "PUT /connectors/d/config", with(c, "topic.prefix", nil)).butOurs(400),

		// Kafka 4.0 removed this route, which clients of 3.x call.
		call(404, "GET /connectors/d/tasks-config").butOurs(200),
		call(204, "DELETE /connectors/d"),
	}
}
