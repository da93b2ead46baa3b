package transform_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector"
)

// example gives what a chain makes of the first row of a batch. An error is matched by its end.
type example struct {
	input func() connector.Batch
	chain string
	want  string
}

const (
	id      = "id:int32=1"
	who     = "who:string?=ann"
	total   = "total:Decimal?=10.50"
	at      = "at:Timestamp=2020-01-02 03:04:05.678"
	order   = "orders{" + id + " " + who + " " + total + " " + at + "}"
	justID  = " | ExtractField$Value;field=id"
	justAt  = " | ExtractField$Value;field=at"
	pathsV2 = "ExtractField$Value;field.syntax.version=V2;field="
)

// likeJava is also put to Java, with every row of its batches.
var likeJava = []example{
	{orders, "Cast$Value;spec=id:string, total : FLOAT64,at:int64,absent:int8", "db-orders orders{id:string=1 " + who + " total:float64?=10.5 at:int64=1577934245678}"},
	{orders, "Cast$Value;spec=at:string" + justAt, "db-orders string=2020-01-02T03:04:05.678Z"},
	{orders, "ValueToKey;fields=id | ExtractField$Key;field=id | Cast$Key;spec=int8" + justID, "db-orders key:int8=1 int32=1"},
	{orders, "Cast$Value;spec=who:int32", `field "who": the text is not a valid int32`},
	{orders, "Cast$Value;spec=string", "the value: struct cannot be cast"},
	{nested, "Cast$Value;spec=absent:int8 | ReplaceField$Value;include=list", "db-orders outer{list:array=[1, 2]}"},
	{orders, "ValueToKey;fields=who,id", "db-orders key:{" + who + " " + id + "} " + order},
	{orders, "ValueToKey;fields=ID", `transform "t0": there is no field "ID"; did you mean id?`},
	{orders, "ValueToKey;fields=id,id", `the key would have two fields named "id"; rename or exclude one`},
	{orders, "ExtractField$Value;field=reference", "the fields are id, who, total, at"},
	{orders, "ExtractField$Value;field=total", "db-orders Decimal?=10.50"},
	{orders, "ExtractField$Key;field=id", "db-orders " + order},
	{orders, "ExtractField$Value;field=id" + justID, "the value is int32, which has no fields; check the order of the transforms"},
	{nested, pathsV2 + "in.`a.b`", "db-orders boolean=true"},
	{nested, pathsV2 + "`in`.`x\\`.y`", "db-orders int8=8"},
	{nested, pathsV2 + "list.n", `field "list" is array, so it has no field "n"`},
	{nested, "ExtractField$Value;field=in.n", `there is no field "in.n"; did you mean in?`},
	{nested, "Flatten$Value", "db-orders outer{in.n:int8?=7 in.a.b:boolean?=true in.x`.y:int8?=8 list:array?=[1, 2]}"},
	{orders, "ReplaceField$Value;include=total | HoistField$Value;field=r | Flatten$Value;delimiter=", "db-orders {r" + total + "}"},
	{nested, "HoistField$Value;field=r | Flatten$Value;delimiter=_ | ReplaceField$Value;include=r_in_n", "db-orders {r_in_n:int8?=7}"},
	{orders, "ReplaceField$Value;include=at,who,id;exclude=at;renames=who:buyer,absent:x", "db-orders orders{" + id + " buyer:string?=ann}"},
	{orders, "ReplaceField$Value;renames=who:id", `the value would have two fields named "id"; rename or exclude one`},
	{orders, "ReplaceField$Value;include=id | InsertField$Value;static.field=s?;static.value=x;timestamp.field=t;partition.field=p;topic.field=topic!",
		"db-orders orders{" + id + " topic:string=db-orders p:int32?=null t:Timestamp?=null s:string?=x}"},
	{stamped, "ReplaceField$Value;include=id | InsertField$Value;timestamp.field=at!;static.field=s!;static.value=", "db-orders orders{" + id + " " + at + " s:string=}"},
	{orders, "InsertField$Value;timestamp.field=t!", "remove the final ! from timestamp.field"},
	{orders, "MaskField$Value;fields=id,who,at,absent", "db-orders orders{id:int32=0 who:string?= " + total + " at:Timestamp=1970-01-01 00:00:00.0}"},
	{orders, "MaskField$Value;fields=id,who,total;replacement=-7.25", "db-orders orders{id:int32=-7 who:string?=-7.25 total:Decimal?=-7.25 " + at + "}"},
	{orders, "MaskField$Value;fields=id;replacement=***", `field "id": the replacement "***" is not a number, which int32 needs`},
	{orders, "MaskField$Value;fields=total;replacement=0.001", `the replacement "0.001" has more digits than a scale of 2 can hold`},
	{orders, "MaskField$Value;fields=at;replacement=1", "Timestamp takes no replacement; mask it in a transform of its own without one"},
	{nested, "MaskField$Value;fields=list | ExtractField$Value;field=list", "db-orders array=[]"},
	{nested, "MaskField$Value;fields=in", "struct cannot be masked; drop the field with ReplaceField"},
	{orders, "SetSchemaMetadata$Value;schema.name=com.example.Order;schema.version=3 | ReplaceField$Value;include=id", "db-orders Order#3{" + id + "}"},
	{orders, "SetSchemaMetadata$Value;schema.version=2 | SetSchemaMetadata$Key;schema.name=k | ReplaceField$Value;include=id", "db-orders orders#2{" + id + "}"},
	{orders, "TimestampConverter$Value;field=at;target.type=string;format=dd MMM yyyy" + justAt, "db-orders string=02 Jan 2020"},
	{orders, "TimestampConverter$Value;field=at;target.type=unix;unix.precision=seconds" + justAt, "db-orders int64=1577934245"},
	{orders, "ExtractField$Value;field=at | TimestampConverter$Value;target.type=Time", "db-orders Time=03:04:05"},
	{orders, "TimestampConverter$Value;field=at;target.type=string;format=yyyyMMdd | TimestampConverter$Value;field=at;target.type=Date;format=yyyyMMdd" + justAt, "db-orders Date=2020-01-02"},
	{nested, "TimestampConverter$Value;field=absent;target.type=Date | ReplaceField$Value;include=list", "db-orders outer{list:array=[1, 2]}"},
	{orders, "TimestampConverter$Value;field=who;target.type=Date;format=yyyy", "does not follow format: expected the field yyyy at position 1"},
	{orders, "TimestampConverter$Value;field=who;target.type=Date", "set format to the pattern that it follows"},
	{orders, "TimestampConverter$Value;field=id;target.type=Date", "Cast it to int64 first if it counts from the epoch"},
	{orders, "TimestampConverter$Value;target.type=Date", "set field to the one that holds the time"},
	{orders, "HeaderFrom$Value;fields=at,who,at,total;headers=a,b,c,d;operation=move | DropHeaders;headers=a,c", "db-orders @b:string?=ann @d:Decimal?=10.50 orders{" + id + "}"},
	{orders, "HeaderFrom$Value;fields=id;headers=id;operation=copy | InsertHeader;header=id;value.literal=300", "db-orders @" + id + " @id:int16=300 " + order},
	{orders, "InsertHeader;header=a;value.literal=1.50 | InsertHeader;header=b;value.literal=true | InsertHeader;header=c;value.literal=2020-01-02" + justID,
		"db-orders @a:float32=1.5 @b:boolean=true @c:Date=2020-01-02 int32=1"},
	{orders, "HeaderFrom$Value;fields=whom;headers=h;operation=copy", "did you mean who?"},
	{orders, `RegexRouter;regex=(?<db>\w+)-(.*);replacement=$2_v1.${db}` + justID, "orders_v1.db int32=1"},
	{orders, "RegexRouter;regex=db-;replacement=x" + justID, "db-orders int32=1"},
	{orders, "RegexRouter;regex=db-(.*?);replacement=x." + justID, "x.orders int32=1"},
	{stamped, "TimestampRouter" + justID, "db-orders-20200102 int32=1"},
	{stamped, "TimestampRouter;topic.format=${timestamp}.${topic};timestamp.format=YYYY-ww" + justID, "2020-01.db-orders int32=1"},
	{orders, "TimestampRouter", "remove the transform, or use it on the sink"},
	{orders, "Filter | ValueToKey;fields=absent", "dropped"},
	{orders, "Filter;if=TopicNameMatches,pattern=orders" + justID, "db-orders int32=1"},
	{orders, "RegexRouter;regex=.*;replacement=orders | Filter;if=TopicNameMatches,pattern=orders", "dropped"},
	{orders, "InsertHeader;header=h;value.literal=x | Filter;unless=HasHeaderKey,name=h" + justID, "db-orders @h:string=x int32=1"},
	{orders, "ExtractField$Value;field=who | Filter;if=RecordIsTombstone", "db-orders string?=ann"},
	{tombstones, "Filter;if=RecordIsTombstone", "dropped"},
	{tombstones, "ValueToKey;fields=id", "the value is null; to let such records pass, give the transform a predicate"},
	{tombstones, "MaskField$Value;fields=id;unless=RecordIsTombstone | Cast$Value;spec=id:int8 | Flatten$Value | InsertField$Value;topic.field=t" +
		" | ReplaceField$Value;exclude=id | TimestampConverter$Value;target.type=unix | HoistField$Key;field=k", "db-orders key:{k:int32=1}"},
}

// unlikeJava holds what Java refuses, gets wrong, or has no type for.
var unlikeJava = []example{
	{orders, "ReplaceField$Value;whitelist=id,who;blacklist=who", "db-orders orders{" + id + "}"},
	{orders, "MaskField$Value;fields=total | ExtractField$Value;field=total", "db-orders Decimal?=0.00"},
	{orders, "MaskField$Value;fields=total;replacement=1e2 | ExtractField$Value;field=total", "db-orders Decimal?=100.00"},
	{orders, "ExtractField$Value;field=total | Cast$Value;spec=string", "db-orders string?=10.50"},
	{orders, "ExtractField$Value;field=id | SetSchemaMetadata$Value;schema.name=Id", "db-orders Id=1"},
	{orders, "ExtractField$Value;field=at | SetSchemaMetadata$Value;schema.name=At", "the name At would change its meaning"},
	{orders, "HoistField$Key;field=k" + justID, "db-orders key:{k:string?=null} int32=1"},
	{orders, "InsertHeader;header=h;value.literal=12:30" + justID, "db-orders @h:string=12:30 int32=1"},
	{func() connector.Batch { return batchOf(plain(connector.Int64), 1<<62) }, "TimestampConverter$Value;target.type=Date", "check unix.precision"},
	{micros, "Cast$Value;spec=at:int64,t:string", "db-orders {at:int64=1577934245678 t:string=01:02:03.000Z}"},
	{micros, "TimestampConverter$Value;field=at;target.type=unix;unix.precision=nanoseconds | TimestampConverter$Value;field=t;target.type=Time",
		"db-orders {at:int64=1577934245678901000 t:Time=01:02:03}"},
	{micros, "TimestampConverter$Value;field=at;target.type=Timestamp | MaskField$Value;fields=t", "db-orders {" + at + " t:MicroTime=00:00:00}"},
}

func TestTransformsGiveTheExpectedRecords(t *testing.T) {
	for _, e := range slices.Concat(likeJava, unlikeJava) {
		got := rowByRow(newChain(t, e.chain), e.input(), brief, func(err error) string { return "error: " + err.Error() })[0]
		if got != e.want && (!strings.HasPrefix(got, "error: ") || !strings.HasSuffix(got, e.want)) {
			t.Errorf("%s\n got %s\nwant %s", e.chain, got, e.want)
		}
	}
}

func TestTransformsLeaveTheirInputAlone(t *testing.T) {
	for _, e := range slices.Concat(likeJava, unlikeJava) {
		b := e.input()
		spare := []connector.Header{{Name: "a", Values: orders().Value.Field(0)}, {Name: "spare"}}
		b.Headers = spare[:1]
		show := func() (rows []string) {
			for row := range b.Len {
				rows = append(rows, brief(b, row))
			}
			return append(rows, spare[1].Name)
		}
		before := show()
		rowByRow(newChain(t, e.chain), b, brief, error.Error)
		if after := show(); !slices.Equal(before, after) {
			t.Errorf("%s changed\n%q to\n%q", e.chain, before, after)
		}
	}
}

func TestRowsComeOutTheSameInAnyBatch(t *testing.T) {
	for _, e := range slices.Concat(likeJava, unlikeJava) {
		b, chain := e.input(), newChain(t, e.chain)
		for row, together := range rowByRow(chain, b, brief, error.Error) {
			if alone := rowByRow(chain, b.Slice(row, row+1), brief, error.Error)[0]; alone != together {
				t.Errorf("%s, row %d: %s alone, but %s in a batch", e.chain, row, alone, together)
			}
		}
	}
}
