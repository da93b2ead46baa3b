package image

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/base/version"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const examples = "../../examples/"

// shop stands in for the servers that the examples name.
type shop struct {
	kafka, registry string
	db              *testrig.Database
	// connector is an example's, with this database and a topic of its own.
	connector struct {
		Name   string           `json:"name"`
		Config harness.Settings `json:"config"`
	}
}

func openShop(t *testing.T, connectorFile string) *shop {
	s := &shop{kafka: testrig.Kafka(t), registry: harness.Registry(t), db: testrig.MySQL(t)}
	s.db.Exec(t, readFile(t, examples+"mysql-avro/schema.sql"))
	check(t, json.Unmarshal([]byte(readFile(t, connectorFile)), &s.connector))
	s.connector.Config = s.connector.Config.With("connection.url", named("mysql", s.db.URL()), "connection.user", s.db.User,
		"topic.prefix", harness.Unique("shop")+"-")
	return s
}

func (s *shop) expectOrders(t *testing.T, want ...int64) {
	t.Helper()
	records := harness.OpenTopic(t, s.kafka, s.connector.Config["topic.prefix"]+"orders").Await(t, len(want))
	if ids := harness.NewAvro(s.registry).Ints(t, records, "id"); !slices.Equal(ids, want) {
		t.Errorf("the topic has ids %v, want %v", ids, want)
	}
}

func TestTheComposeFileIsValidAndItsWorkersTakeOverFromEachOther(t *testing.T) {
	begin(t)
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment harness.Settings
			Volumes     []struct{ Source, Target string }
		}
	}
	decode(t, testrig.Tool("compose/bin/docker-compose", "--file", examples+"compose/compose.yaml", "config", "--format", "json"), &project)
	for _, service := range project.Services {
		for _, volume := range service.Volumes {
			_, err := os.Stat(volume.Source)
			check(t, err)
		}
	}

	s := openShop(t, project.Services["worker-1"].Volumes[0].Source)
	connector, err := json.Marshal(s.connector)
	check(t, err)
	cluster := ownCluster(s.kafka, s.registry)
	workers := map[string]*container{}
	for _, name := range []string{"worker-1", "worker-2"} {
		service := project.Services[name]
		if !strings.Contains(readFile(t, examples+"compose/reader.sql"), "'"+service.Environment["SHOP_PASSWORD"]+"'") {
			t.Errorf("the password of %s is not that of reader.sql", name)
		}
		c := newContainer(t, service.Environment.With(cluster...).With("SHOP_PASSWORD", s.db.Password))
		c.put(t, service.Volumes[0].Target, string(connector))
		c.start(t, service.Command...)
		workers[strings.TrimPrefix(named(name, c.URL), "http://")] = c
	}
	var owner string
	for _, c := range workers {
		c.await(t, healthCheck(t))
		c.expectNoComplaint(t)
	}
	s.expectOrders(t, 1, 2, 3)
	for _, c := range workers {
		owner = c.AwaitTasks(t, s.connector.Name, 1, "RUNNING").Tasks[0].Worker
	}
	if workers[owner] == nil {
		t.Fatalf("the task runs on %s, which is not a service's name", owner)
	}
	workers[owner].stop(t)
	s.db.Exec(t, "INSERT INTO orders (customer, total) VALUES ('Eve', 1)")
	s.expectOrders(t, 1, 2, 3, 4)
}

type probe struct{ Exec struct{ Command []string } }

type podSpec struct {
	Containers []struct {
		Image string
		Env   []struct {
			Name, Value string
			ValueFrom   struct{ FieldRef struct{ FieldPath string } }
		}
		StartupProbe, ReadinessProbe, LivenessProbe probe
		VolumeMounts                                []struct{ Name, MountPath string }
	}
}

func TestTheKubernetesManifestsAreValidAndTheirPodCopiesATable(t *testing.T) {
	begin(t)
	const manifests = examples + "kubernetes/tidemark.yaml"
	validate := func(path string) error {
		_, err := output(testrig.Tool("kubernetes/bin/kubernetes-validate", "--strict", path))
		return err
	}
	check(t, validate(manifests))
	misspelt := strings.Replace(readFile(t, manifests), "readOnlyRootFilesystem", "readOnlyRoot", 1)
	if err := validate(harness.WriteFile(t, "misspelt.yaml", misspelt)); err == nil || !strings.Contains(err.Error(), "readOnlyRoot") {
		t.Errorf("the validator lets an unknown field pass: %v", err)
	}

	var objects struct {
		Secret struct {
			Metadata   struct{ Name string }
			StringData map[string]string
		}
		Deployment struct {
			Spec struct{ Template struct{ Spec podSpec } }
		}
	}
	const byKind = "import json, sys, yaml; json.dump({o['kind']: o for o in yaml.safe_load_all(open(sys.argv[1]))}, sys.stdout)"
	decode(t, testrig.Tool("kubernetes/bin/python", "-c", byKind, manifests), &objects)
	worker := objects.Deployment.Spec.Template.Spec.Containers[0]
	if want := "tidemark:" + version.Release; worker.Image != want {
		t.Errorf("the pod's image is %s, want %s", worker.Image, want)
	}
	env := harness.Settings{}
	for _, v := range worker.Env {
		if env[v.Name] = v.Value; v.ValueFrom.FieldRef.FieldPath == "status.podIP" {
			env[v.Name] = "127.0.0.1"
		}
	}

	s := openShop(t, examples+"kubernetes/orders.json")
	c := newContainer(t, env.With(ownCluster(s.kafka, s.registry)...))
	for _, mount := range worker.VolumeMounts {
		if mount.Name != objects.Secret.Metadata.Name {
			continue
		}
		// The kubelet mounts each key as a link through a link, which it turns to update them all at once.
		check(t, os.MkdirAll(c.over+mount.MountPath, 0o755))
		check(t, os.Symlink("..first", c.over+mount.MountPath+"/..data"))
		for key := range objects.Secret.StringData {
			c.put(t, mount.MountPath+"/..first/"+key, s.db.Password)
			check(t, os.Symlink("..data/"+key, c.over+mount.MountPath+"/"+key))
		}
	}
	c.start(t)
	for _, p := range []probe{worker.StartupProbe, worker.ReadinessProbe, worker.LivenessProbe} {
		c.await(t, p.Exec.Command)
	}
	c.Create(t, s.connector.Name, s.connector.Config)
	s.expectOrders(t, 1, 2, 3)
	c.stop(t)
	c.expectNoComplaint(t)
}

func TestAMisspeltVariableDrawsTheWarningThatTheOtherTestsLookFor(t *testing.T) {
	begin(t)
	c := newContainer(t, harness.Settings{"CONNECT_GRUOP_ID": "a"})
	c.start(t)
	if code := c.worker.wait(t); code != 2 || len(c.complaints(t)) != 1 {
		t.Errorf("the worker exits %d with the complaints %q", code, c.complaints(t))
	}
}
