// Package placeholder makes up a row, to try transforms on a table that has none.
package placeholder

import "github.com/tidemark/tidemark/connector"

// Row returns one row of the same schema as like, or nil if like is.
func Row(like *connector.Vector) *connector.Vector {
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
