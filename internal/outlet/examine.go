package outlet

import (
	"context"
	"encoding/json"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
)

// Examiner is a connector.Inspector that says which table each problem is of, and what would mend it.
type Examiner interface {
	// Examine is stricter than Inspect: a table that would fail has an error, even where a worker would read the others.
	// The problems that it returns are those of no one table.
	Examine(ctx context.Context, settings map[string]string, stored func(connector.Partition) json.RawMessage) (Examination, config.Problems)
}

// Examine asks any source as much as it can tell.
func Examine(ctx context.Context, source connector.Source, settings map[string]string, stored func(connector.Partition) json.RawMessage) (Examination, config.Problems) {
	switch source := source.(type) {
	case Examiner:
		return source.Examine(ctx, settings, stored)
	case connector.Inspector:
		var found Examination
		previews, problems := source.Inspect(ctx, settings, stored)
		for _, p := range previews {
			found.Tables = append(found.Tables, Examined{Preview: p, Described: true, MethodName: p.Method})
		}
		return found, problems
	}
	return Examination{}, source.Validate(ctx, settings)
}

// Examination is what an Examiner has found.
type Examination struct {
	Tables []Examined
	// Script holds lines of SQL, and comments, for an administrator.
	Script []string
	// Quoted holds statements with which messages may end. The script does what they do.
	Quoted []string
	// Partitions holds those of every selected table, even one that fails or is read without a cursor.
	Partitions []connector.Partition
}

// Examined is one table. Of one that could not be described, the Preview has only the Name.
type Examined struct {
	connector.Preview
	Described bool
	// MethodName is Method without its reason.
	MethodName string
	// Failed is set if it would not be read. Problems says why, unless one of the connector's does.
	Failed   bool
	Problems config.Problems
	// Marks is set if it sends markers.
	Marks bool
	// Start asks of a Rehearsal what the table would first ask of its Stream, and fails as that would. It may be nil.
	Start func(context.Context, Rehearsal) error
}

// Transforms is the part of a Stream that tells what the transforms do.
type Transforms interface {
	// Route returns the topic that the transforms send a batch like sample to.
	Route(sample connector.Batch) (string, error)
	// Hidden returns the fields of a batch like sample that the transforms mask or leave out.
	Hidden(sample connector.Batch) (Hidden, error)
}

// Rehearsal stands in for a Stream, and changes nothing.
type Rehearsal interface {
	Transforms
	// Admit returns what Prepare would refuse, as far as that is known without reading the ledger.
	Admit(ctx context.Context, table Table) error
}
