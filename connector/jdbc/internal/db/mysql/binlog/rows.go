package binlog

import "math/bits"

// Action is what an event of rows does to them.
type Action uint8

// The actions. Other events have none.
const (
	Insert Action = iota + 1
	Update
	Delete
)

// rowsForm is how an event of rows is written.
type rowsForm struct {
	action             Action
	extended, deflated bool
}

func (t Type) rowsForm() rowsForm {
	const plain, extended, deflated, deflatedExtended = 23, 30, 166, 169
	for _, first := range [...]Type{extended, plain, deflated, deflatedExtended} {
		if first <= t && t < first+3 {
			return rowsForm{Action(t-first) + Insert, first == extended || first == deflatedExtended, first >= deflated}
		}
	}
	if t == partialUpdateRows {
		return rowsForm{action: Update, extended: true}
	}
	return rowsForm{}
}

// Action returns that of an event of rows, or 0.
func (t Type) Action() Action { return t.rowsForm().action }

// Image is a row, by column. It is nil where an action has none.
type Image []Value

// Value is a column's. The server may leave out those that a replica can do without. Data is nil for a null.
type Value struct {
	Present bool
	Data    []byte
}

// Rows visits those of an event of the table. The images are valid during the call.
func (t *Table) Rows(e Event, visit func(before, after Image)) error {
	if t.Err != nil {
		return t.Err
	}
	form, f := e.Type.rowsForm(), fields{data: e.Body}
	f.take(8)
	if form.extended {
		f.take(f.number(2) - 2)
	}
	if f.packed() != len(t.columns) {
		return ErrMalformed
	}
	first := f.take((len(t.columns) + 7) / 8)
	second := first
	if form.action == Update {
		second = f.take(len(first))
	}
	if form.deflated {
		f.inflate()
	}
	if t.before == nil {
		t.before, t.after = make(Image, len(t.columns)), make(Image, len(t.columns))
	}
	// The images must not keep a large event alive.
	defer clear(t.before)
	defer clear(t.after)
	for len(f.data) > 0 && !f.failed {
		left := len(f.data)
		var before, after Image
		if form.action != Insert {
			before = t.readImage(&f, first, t.before)
		}
		if e.Type == partialUpdateRows && f.packed()&1 != 0 {
			f.take((t.documents + 7) / 8) // The edits of a document have a length, as it would.
		}
		if form.action != Delete {
			after = t.readImage(&f, second, t.after)
		}
		if f.failed || len(f.data) == left {
			return ErrMalformed
		}
		visit(before, after)
	}
	return f.err()
}

// readImage reads a bit for each present column that is null, and then the values of the others.
func (t *Table) readImage(f *fields, present []byte, into Image) Image {
	count := 0
	for i, b := range present {
		if spare := 8*(i+1) - len(t.columns); spare > 0 {
			b &= 0xff >> spare
		}
		count += bits.OnesCount8(b)
	}
	nulls := f.take((count + 7) / 8)
	if f.failed {
		return nil
	}
	nth := 0
	for i := range t.columns {
		into[i] = Value{Present: isSet(present, i)}
		if !into[i].Present {
			continue
		}
		if c := &t.columns[i]; !isSet(nulls, nth) {
			into[i].Data = f.take(c.width + f.number(c.prefix))
		}
		nth++
	}
	return into
}

func isSet(bitmap []byte, i int) bool { return bitmap[i/8]&(1<<(i%8)) != 0 }
