package connectapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/outlet"
	"github.com/tidemark/tidemark/offsets"
)

// Cluster is what a cluster says of itself.
type Cluster struct {
	Version string `json:"version"`
	Kafka   string `json:"kafka_cluster_id"`
}

// Cluster asks for the version.
func (c *Client) Cluster(ctx context.Context) (cluster Cluster, err error) {
	if err = c.Call(ctx, http.MethodGet, "/", nil, &cluster); err == nil && cluster.Version == "" {
		err = fmt.Errorf("%s does not answer like Kafka Connect", c)
	}
	return cluster, err
}

// IsTidemark reports whether the workers are ours.
func (c Cluster) IsTidemark() bool { return strings.Contains(c.Version, "tidemark") }

// ShowsOffsets reports whether connectors can be stopped, and their offsets read, through REST.
func (c Cluster) ShowsOffsets() bool { return c.atLeast(3, 5) }

// TakesOffsets reports whether a connector can be created stopped, and given offsets, through REST.
func (c Cluster) TakesOffsets() bool { return c.atLeast(3, 7) }

// atLeast compares with a release of Apache Kafka. One that cannot be read is taken to be recent.
func (c Cluster) atLeast(major, minor int) bool {
	var has [2]int
	if _, err := fmt.Sscanf(c.Version, "%d.%d", &has[0], &has[1]); err != nil {
		return true
	}
	// Confluent Platform 7.x is Kafka 3.x, and its earlier releases are older than all that matters here.
	if strings.HasSuffix(c.Version, "-ccs") || strings.HasSuffix(c.Version, "-ce") {
		has[0] -= 4
	}
	return slices.Compare(has[:], []int{major, minor}) >= 0
}

// Connector is a connector's stored configuration.
type Connector struct {
	Config map[string]string `json:"config"`
	// Type is source, sink or unknown.
	Type string `json:"type"`
}

// Names lists the connectors, sorted.
func (c *Client) Names(ctx context.Context) (names []string, err error) {
	err = c.Call(ctx, http.MethodGet, "/connectors", nil, &names)
	slices.Sort(names)
	return names, err
}

// Connector returns one.
func (c *Client) Connector(ctx context.Context, name string) (connector Connector, err error) {
	err = c.Call(ctx, http.MethodGet, Path(name, ""), nil, &connector)
	return connector, err
}

// Status is the state of a connector and its tasks.
type Status struct {
	Connector Unit   `json:"connector"`
	Tasks     []Unit `json:"tasks"`
}

// Has reports whether the connector or one of its tasks is in a state.
func (s Status) Has(state string) bool {
	return s.Connector.State == state || slices.ContainsFunc(s.Tasks, func(task Unit) bool { return task.State == state })
}

// Unit is the state of a connector itself, or of a task.
type Unit struct {
	ID    int    `json:"id"`
	State string `json:"state"`
	Trace string `json:"trace"`
}

// Status returns a connector's status, which is zero while it has none.
func (c *Client) Status(ctx context.Context, name string) (status Status, err error) {
	if err = c.Call(ctx, http.MethodGet, Path(name, "/status"), nil, &status); IsNotFound(err) {
		err = nil
	}
	return status, err
}

type offsetList struct {
	Offsets []offsetItem `json:"offsets"`
}

type offsetItem struct {
	Partition map[string]json.RawMessage `json:"partition"`
	Offset    json.RawMessage            `json:"offset"`
}

// Offsets returns a source connector's offsets, under the keys that they are stored with.
func (c *Client) Offsets(ctx context.Context, name string) (map[string][]byte, error) {
	var list offsetList
	err := c.Call(ctx, http.MethodGet, Path(name, "/offsets"), nil, &list)
	found := map[string][]byte{}
	for _, item := range list.Offsets {
		if item.Offset != nil && string(item.Offset) != "null" {
			found[offsets.RawKey(name, item.Partition)] = item.Offset
		}
	}
	return found, err
}

// AlterOffsets changes or deletes offsets of a stopped connector. Java ignores the request to keep their tidemarks.
func (c *Client) AlterOffsets(ctx context.Context, name string, entries []offsets.Entry) error {
	list, err := listOf(entries)
	if err != nil {
		return err
	}
	return c.Call(ctx, http.MethodPatch, Path(name, "/offsets?keepTidemark=true"), list, nil)
}

func listOf(entries []offsets.Entry) (offsetList, error) {
	list := offsetList{make([]offsetItem, len(entries))}
	for i, e := range entries {
		partition, err := offsets.PartitionOf(e.Key)
		if err == nil {
			err = json.Unmarshal(partition, &list.Offsets[i].Partition)
		}
		if err != nil {
			return list, err
		}
		list.Offsets[i].Offset = e.Value
	}
	return list, nil
}

// ValidateMove asks a Tidemark cluster what stands in the way of moving a connector with some offsets.
func (c *Client) ValidateMove(ctx context.Context, settings map[string]string, entries []offsets.Entry) (found outlet.Obstacles, err error) {
	list, err := listOf(entries)
	if err != nil {
		return found, err
	}
	body := struct {
		Config map[string]string `json:"config"`
		offsetList
	}{settings, list}
	err = c.Call(ctx, http.MethodPut, pluginPath(settings, "/move/validate"), body, &found)
	return found, err
}

func pluginPath(settings map[string]string, route string) string {
	return "/connector-plugins/" + url.PathEscape(strings.TrimSpace(settings["connector.class"])) + route
}

// Validate returns the errors that the cluster finds in a configuration.
func (c *Client) Validate(ctx context.Context, settings map[string]string) (problems config.Problems, err error) {
	var verdict struct {
		Configs []struct {
			Value struct {
				Name   string
				Errors []string
			}
		}
	}
	err = c.Call(ctx, http.MethodPut, pluginPath(settings, "/config/validate"), settings, &verdict)
	for _, key := range verdict.Configs {
		for _, message := range key.Value.Errors {
			problems.Errorf(key.Value.Name, "%s", message)
		}
	}
	return problems, err
}
