package record

import "github.com/tidemark/tidemark/connector"

// Placeholder returns a batch with the topic and schemas of a sample, and one made-up row.
func Placeholder(sample connector.Batch) connector.Batch {
	sample.Len, sample.Key, sample.Value = 1, madeUp(sample.Key), madeUp(sample.Value)
	return sample
}

func madeUp(like *connector.Vector) *connector.Vector {
	if like == nil {
		return nil
	}
	v := connector.NewVector(like.Schema())
	fill(v)
	return v
}

func fill(v *connector.Vector) {
	switch s := v.Schema(); s.Type {
	case connector.Struct, connector.Array:
		for i := range s.Fields {
			fill(v.Field(i))
		}
		v.EndRow()
	case connector.String, connector.Bytes:
		v.AppendBytes([]byte("0"))
	default:
		v.AppendInt(0)
	}
}
