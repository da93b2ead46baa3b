package api

import (
	"fmt"
	"maps"
	"slices"
)

// shapeOf lists the paths in a JSON value, each with its type or, for an enum, its value. The items
// of an array share one path.
func shapeOf(value any) []string {
	var facts []string
	var walk func(path, member string, value any)
	walk = func(path, member string, value any) {
		switch v := value.(type) {
		case object:
			facts = append(facts, path+" object")
			for name, inner := range v {
				walk(path+"/"+name, name, inner)
			}
		case []any:
			facts = append(facts, path+" array")
			for _, inner := range v {
				walk(path+"[]", "", inner)
			}
		default:
			if slices.Contains([]string{"state", "type", "status", "level", "error_code"}, member) {
				facts = append(facts, fmt.Sprintf("%s = %v", path, v))
			} else {
				facts = append(facts, fmt.Sprintf("%s %T", path, v))
			}
		}
	}
	walk("", "", value)
	slices.Sort(facts)
	return slices.Compact(facts)
}

// members and items read a value that is of another type as empty, and leave it to the comparison to object.
func members(value any) object { o, _ := value.(object); return o }
func items(value any) []any    { a, _ := value.([]any); return a }

// taskClassOnly drops the rest of each task's settings, which are the connector's own affair.
func taskClassOnly(tasks any) any {
	for _, task := range items(tasks) {
		maps.DeleteFunc(members(members(task)["config"]), func(key string, _ any) bool { return key != "task.class" })
	}
	return tasks
}

func connectorOnly(status any) any { return members(status)["connector"] }

func withoutSinks(plugins any) any {
	return slices.DeleteFunc(items(plugins), func(p any) bool { return members(p)["type"] == "sink" })
}

// withoutRoot leaves out the root logger, which Java lists only when it runs with log4j.
func withoutRoot(loggers any) any {
	delete(members(loggers), "root")
	return withoutLevels(loggers)
}

// withoutLevels hides what each worker's logging was configured with.
func withoutLevels(value any) any {
	if _, ok := members(value)["level"].(string); ok {
		members(value)["level"] = "any"
	} else {
		for _, inner := range members(value) {
			withoutLevels(inner)
		}
	}
	return value
}

// definitionsOf keeps the member names of all definitions, and the meaning of those of some keys.
func definitionsOf(keys ...string) func(any) any {
	return func(definitions any) any {
		view := object{}
		for _, d := range items(definitions) {
			definition := members(d)
			view[fmt.Sprint(slices.Sorted(maps.Keys(definition)))] = true
			if name := fmt.Sprint(definition["name"]); slices.Contains(keys, name) {
				view[name] = object{"type": definition["type"], "required": definition["required"]}
			}
			for _, fault := range faultsOf(definition) {
				view[fault] = definition["name"]
			}
		}
		return view
	}
}

// faultsOf returns the facts of a definition that lie outside Java's types and enums, which clients
// hold as closed. Both workers' answers are put to it.
func faultsOf(definition object) []string {
	allowed := []string{" object", "/name string", "/required bool", "/default_value string", "/default_value <nil>", "/importance string",
		"/documentation string", "/group string", "/group <nil>", "/width string", "/display_name string", "/dependents array", "/order float64"}
	for _, name := range []string{"BOOLEAN", "STRING", "INT", "SHORT", "LONG", "DOUBLE", "LIST", "CLASS", "PASSWORD"} {
		allowed = append(allowed, "/type = "+name)
	}
	faults := slices.DeleteFunc(shapeOf(definition), func(fact string) bool { return slices.Contains(allowed, fact) })
	if !slices.Contains([]any{"HIGH", "MEDIUM", "LOW"}, definition["importance"]) || !slices.Contains([]any{"NONE", "SHORT", "MEDIUM", "LONG"}, definition["width"]) {
		faults = append(faults, "importance or width")
	}
	return faults
}

// verdictsOn keeps of a validation its outline, which keys have errors, and the values of some keys.
func verdictsOn(keys ...string) func(any) any {
	return func(value any) any {
		validation, view := members(value), object{}
		var definitions []any
		for _, config := range items(validation["configs"]) {
			verdict := members(members(config)["value"])
			view[fmt.Sprint(slices.Sorted(maps.Keys(members(config))), slices.Sorted(maps.Keys(verdict)))] = true
			if d := members(config)["definition"]; d != nil {
				definitions = append(definitions, d)
			}
			name := fmt.Sprint(verdict["name"])
			if len(items(verdict["errors"])) > 0 {
				view["errors of "+name] = shapeOf(verdict["errors"])
			}
			if slices.Contains(keys, name) {
				view["value of "+name] = []any{verdict["value"], verdict["visible"], verdict["errors"] != nil, verdict["recommended_values"] != nil}
			}
		}
		view["definitions"], view["valid"], view["name"] = definitionsOf(keys...)(definitions), validation["error_count"] == 0.0, validation["name"]
		delete(validation, "configs")
		view["outline"] = shapeOf(validation)
		return view
	}
}
