package transform_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	jsonconverter "github.com/tidemark/tidemark/converter/json"
	"github.com/tidemark/tidemark/converter/primitive"
	"github.com/tidemark/tidemark/internal/test/javatest"
)

// conversions returns chains that change the field f of samples in every way.
func conversions() []string {
	var chains []string
	for _, to := range strings.Fields("int8 int16 int32 int64 float32 float64 boolean string") {
		chains = append(chains, "Cast$Value;spec=f:"+to)
	}
	for _, to := range strings.Fields("string unix Date Time Timestamp") {
		for _, unit := range strings.Fields("seconds milliseconds microseconds nanoseconds") {
			chains = append(chains, "TimestampConverter$Value;field=f;format=yyyy-MM-dd HH:mm:ss;target.type="+to+";unix.precision="+unit)
		}
	}
	return append(chains, "MaskField$Value;fields=f", "MaskField$Value;fields=f;replacement=300.10", "MaskField$Value;fields=f;replacement=x")
}

// wire writes records as a worker with JsonConverter and the default header converter does.
type wire struct {
	t            *testing.T
	json, header converter.Converter
}

func newWire(t *testing.T) wire {
	w := wire{t: t}
	w.json, _ = jsonconverter.Plugin().New(nil, converter.Value)
	for _, p := range primitive.Plugins() {
		if strings.HasSuffix(p.Class, ".SimpleHeaderConverter") {
			w.header, _ = p.New(nil, converter.Header)
		}
	}
	return w
}

func (w wire) encode(c converter.Converter, v *connector.Vector, row int) ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	encoder, err := c.Plan(w.t.Context(), "topic", v.Schema())
	if err != nil {
		return nil, err
	}
	out, null, err := encoder.Append([]byte{}, v, row)
	if null {
		out = nil
	}
	return out, err
}

// answer gives a record in the form that Transforms.java prints.
func (w wire) answer(b connector.Batch, row int) string {
	failed := false
	text := func(c converter.Converter, v *connector.Vector) string {
		out, err := w.encode(c, v, row)
		if failed = failed || err != nil; out == nil {
			return "<null>"
		}
		return string(out)
	}
	line := b.Topic
	for _, h := range b.Headers {
		line += " " + h.Name + "=" + text(w.header, h.Values)
	}
	if line += " " + text(w.json, b.Key) + " " + text(w.json, b.Value); failed {
		return "error"
	}
	return line
}

func (w wire) question(chain string, b connector.Batch, row int) string {
	key, keyErr := w.encode(w.json, b.Key, row)
	value, valueErr := w.encode(w.json, b.Value, row)
	question := map[string]any{"settings": settingsOf(chain), "topic": b.Topic, "key": key, "value": value, "timestamp": nil}
	if b.Timestamps != nil {
		question["timestamp"] = b.Timestamps[row]
	}
	line, err := json.Marshal(question)
	if err := errors.Join(keyErr, valueErr, err); err != nil {
		w.t.Fatal(err)
	}
	return string(line)
}

func TestRecordsEqualThoseOfKafkasOwnTransforms(t *testing.T) {
	w := newWire(t)
	var labels, questions, ours []string
	ask := func(chain string, b connector.Batch) {
		ours = append(ours, rowByRow(newChain(t, chain), b, w.answer, func(error) string { return "error" })...)
		for row := range b.Len {
			labels, questions = append(labels, fmt.Sprint(chain, " on ", brief(b, row))), append(questions, w.question(chain, b, row))
		}
	}
	for _, e := range likeJava {
		ask(e.chain, e.input())
	}
	for _, chain := range conversions() {
		for _, b := range samples() {
			// Java masks a decimal with one of the wrong scale, which its converter then refuses.
			if !strings.HasPrefix(chain, "MaskField") || b.Value.Field(0).Schema().Name != connector.DecimalName {
				ask(chain, b)
			}
		}
	}
	for _, literal := range []string{
		"", "text", "a b, c", `"quoted"`, "007", "+5", "+-5", "1.0", "1.", ".5", "1e3", "1e19", "1E40", "1e400", "1e-50", "3.141592653589793", "3000000000",
		"99999999999999999999", "1.2.3", "1.0f", "0x10", "NaN", "false", "TRUE", "null", "[1, 2]", `{"a": "b"}`, "[a,b]", "http://host/path",
		"2020-13-45", "1970-01-01", "03:04:05.678Z", "2020-01-02T03:04:05.678Z", "2020-01-02T00:00:00.000Z", "2020-01-02T03:04:05Z",
	} {
		ask("InsertHeader;header=h;value.literal="+literal, tombstones().Slice(0, 1))
	}
	for i, want := range javatest.Run(t, "testdata/Transforms.java", questions) {
		if ours[i] != want {
			t.Errorf("%s\n got %s\nwant %s", labels[i], ours[i], want)
		}
	}
}
