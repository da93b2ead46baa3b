package converter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/converter"
	"github.com/tidemark/tidemark/converter/json"
)

// A converter is planned once for a schema, and its encoder then writes each row into a reused buffer.
func Example() {
	schema := &connector.Schema{Type: connector.Struct, Fields: []connector.Field{
		{Name: "id", Schema: &connector.Schema{Type: connector.Int64}},
		{Name: "item", Schema: &connector.Schema{Type: connector.String}},
	}}
	orders := connector.NewVector(schema)
	for i, item := range []string{"rope", "anchor"} {
		orders.Field(0).AppendInt(int64(i + 1))
		orders.Field(1).AppendBytes([]byte(item))
		orders.EndRow()
	}

	values, problems := json.Plugin().New(map[string]string{"schemas.enable": "false"}, converter.Value)
	if err := problems.Err(); err != nil {
		log.Fatal(err)
	}
	encoder, err := values.Plan(context.Background(), "orders", schema)
	if err != nil {
		log.Fatal(err)
	}
	var record []byte
	for row := range orders.Len() {
		record, _, err = encoder.Append(record[:0], orders, row)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", record)
	}
	// Output:
	// {"id":1,"item":"rope"}
	// {"id":2,"item":"anchor"}
}
