"""Keeps a SQLite file equal to a mirrored database, by reading the mirror's Avro topics.

The rows of public.orders are stored in "_rows.public.orders", and shown by the view "public.orders".
Rows, markers and Kafka offsets are committed together, so the script can be killed at any time.
"""

import argparse
import dataclasses
import datetime
import decimal
import json
import sqlite3
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def to_sqlite(value):
    """Turns what SQLite has no type for into text, which keeps every digit."""
    if isinstance(value, (decimal.Decimal, datetime.date, datetime.time)):
        return str(value)
    if isinstance(value, list):
        return json.dumps(value, default=str)
    return value


@dataclasses.dataclass
class Table:
    name: str
    # columns and keyed are as the newest record had them, and newest is its time.
    columns: list = dataclasses.field(default_factory=list)
    keyed: bool = True
    newest: int = 0
    # shown is the pass that the view shows, and marked the marker of one that is to follow it.
    shown: int = 0
    marked: dict | None = None
    dropped: bool = False

    @property
    def rows(self):
        return quote("_rows." + self.name)

    def put(self, db, key, pass_id, row, stamp):
        """Stores a row in place of the one with its key. A tombstone has no row, and a row of a pass no key."""
        if row is None:
            db.execute(f"DELETE FROM {self.rows} WHERE _tidemark_key = ?", [key])
            return
        # Partitions are read in any order, so an old schema may come after a new one.
        if stamp >= self.newest:
            self.reshape(db, list(row))
            self.keyed, self.newest = key is not None, stamp
        names = ", ".join(map(quote, self.columns))
        values = [key, pass_id] + [to_sqlite(row.get(column)) for column in self.columns]
        marks = ", ".join("?" * len(values))
        db.execute(f"REPLACE INTO {self.rows} (_tidemark_key, _tidemark_pass, {names}) VALUES ({marks})", values)

    def reshape(self, db, columns):
        if columns == self.columns:
            return
        db.execute(f"DROP VIEW IF EXISTS {quote(self.name)}")
        for column in set(self.columns) - set(columns):
            db.execute(f"ALTER TABLE {self.rows} DROP COLUMN {quote(column)}")
        for column in set(columns) - set(self.columns):
            db.execute(f"ALTER TABLE {self.rows} ADD COLUMN {quote(column)}")
        self.columns = columns

    def mark(self, marker):
        # A dropped table is only hidden. Markers have a topic of their own, so the rows of its successor may
        # have been read already. The mirror sends tombstones for the old ones.
        if marker["type"] in ("dropped", "created"):
            self.dropped = marker["type"] == "dropped"
        elif marker["type"] == "pass":
            self.marked = marker

    def show(self, db):
        """Moves on to the marked pass once all of its rows have been read, and makes the view anew."""
        if self.marked:
            pass_id = int(self.marked["pass"])
            (count,) = db.execute(f"SELECT count(*) FROM {self.rows} WHERE _tidemark_pass = ?", [pass_id]).fetchone()
            if count >= self.marked["rows"]:
                self.shown, self.marked = pass_id, None
                db.execute(f"DELETE FROM {self.rows} WHERE _tidemark_pass < ?", [pass_id])
        db.execute(f"DROP VIEW IF EXISTS {quote(self.name)}")
        if self.columns and not self.dropped:
            names = ", ".join(map(quote, self.columns))
            current = "_tidemark_key IS NOT NULL" if self.keyed else f"_tidemark_pass = {self.shown}"
            db.execute(f"CREATE VIEW {quote(self.name)} AS SELECT {names} FROM {self.rows} WHERE {current}")


class Copy:
    def __init__(self, path, registry):
        self.decode = AvroDeserializer(SchemaRegistryClient({"url": registry}))
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS _offsets (topic, part, next, PRIMARY KEY (topic, part));
            CREATE TABLE IF NOT EXISTS _tables (name PRIMARY KEY, state)""")

    def offsets(self):
        return {(topic, part): offset for topic, part, offset in self.db.execute("SELECT * FROM _offsets")}

    def table(self, name):
        stored = self.db.execute("SELECT state FROM _tables WHERE name = ?", [name]).fetchone()
        if stored:
            return Table(**json.loads(stored[0]))
        table = Table(name)
        self.db.execute(f"CREATE TABLE {table.rows} (_tidemark_key TEXT UNIQUE, _tidemark_pass INTEGER)")
        self.db.execute(f"CREATE INDEX {quote('_passes.' + name)} ON {table.rows} (_tidemark_pass)")
        return table

    def apply(self, messages):
        """Applies some messages in one transaction."""
        self.db.execute("BEGIN IMMEDIATE")
        tables = {}
        for message in messages:
            headers = dict(message.headers() or [])
            # Rows and tombstones name their table in a header. Markers are plain JSON, and have none.
            marker = None if "tidemark.table" in headers else json.loads(message.value())
            name = marker["table"] if marker else headers["tidemark.table"].decode()
            if name not in tables:
                tables[name] = self.table(name)
            if marker:
                tables[name].mark(marker)
            else:
                self.put(tables[name], message, headers.get("tidemark.pass"))
            self.db.execute("REPLACE INTO _offsets VALUES (?, ?, ?)", [message.topic(), message.partition(), message.offset() + 1])
        for table in tables.values():
            table.show(self.db)
            self.db.execute("REPLACE INTO _tables VALUES (?, ?)", [table.name, json.dumps(dataclasses.asdict(table))])
        self.db.execute("COMMIT")

    def put(self, table, message, pass_id):
        row = self.decode(message.value(), SerializationContext(message.topic(), MessageField.VALUE))
        # By its bytes: a wider key is another, perhaps in another partition, and the old one gets a tombstone.
        key_text = message.key() and message.key().hex()
        table.put(self.db, key_text, pass_id and int(pass_id), row, message.timestamp()[1])


def catch_up(consumer, prefix, copy):
    """Reads every topic of the mirror, new ones too, from where the copy is to its end."""
    offsets = copy.offsets()
    topics = consumer.list_topics(timeout=30).topics
    unread = {(name, part) for name, topic in topics.items() if name.startswith(prefix) for part in topic.partitions}
    consumer.assign([TopicPartition(*place, offsets.get(place, OFFSET_BEGINNING)) for place in unread])
    while unread:
        messages = consumer.consume(1000, timeout=0.2)
        for message in messages:
            if message.error() and message.error().code() != KafkaError._PARTITION_EOF:
                raise KafkaException(message.error())
            if message.error():
                unread.discard((message.topic(), message.partition()))
        copy.apply([message for message in messages if not message.error()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="the mirror's topic.prefix")
    parser.add_argument("file", help="the SQLite file")
    parser.add_argument("-b", "--bootstrap-server", default="localhost:9092")
    parser.add_argument("-r", "--registry", default="http://localhost:8081")
    parser.add_argument("-e", "--exit", action="store_true", help="exit at the end of the topics")
    args = parser.parse_args()

    copy = Copy(args.file, args.registry)
    consumer = Consumer({
        "bootstrap.servers": args.bootstrap_server,
        "group.id": "load",  # The client demands one. Nothing is committed to it.
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
    })
    catch_up(consumer, args.prefix, copy)
    while not args.exit:
        time.sleep(1)
        catch_up(consumer, args.prefix, copy)
    consumer.close()


if __name__ == "__main__":
    main()
