package jdbcoffset

import "testing"

func TestRewindingGoesToTheTidemarkAndNeverForward(t *testing.T) {
	for stored, want := range map[string]string{
		`{"incrementing":9}`: `{"incrementing":9}`,
		`{"incrementing":9,"tidemark":4,"tidemark_seq":7}`:       `{"incrementing":4}`,
		`{"incrementing":9,"tidemark":12}`:                       `{"incrementing":9}`,
		`{"incrementing":9,"tidemark":-9223372036854775808}`:     `{}`,
		`{"timestamp":5000,"tidemark":-62135596800000001}`:       `{}`,
		`{"timestamp":5000,"tidemark":3000250}`:                  `{"timestamp_nanos":250000,"timestamp":3000}`,
		`{"timestamp":5000,"tidemark":-1}`:                       `{"timestamp_nanos":999999000,"timestamp":-1}`,
		`{"incrementing":9,"timestamp":5000,"tidemark":5000000}`: `{"incrementing":9,"timestamp":5000}`,
		`{"incrementing":9,"timestamp":5000,"tidemark":4000000}`: `{"timestamp_nanos":0,"incrementing":9223372036854775807,"timestamp":4000}`,
	} {
		o, err := Decode([]byte(stored))
		if got := string(o.Rewound().Encode()); err != nil || got != want {
			t.Errorf("%s rewinds to %s (%v), want %s", stored, got, err, want)
		}
		if o.Rewound().Compare(o) > 0 {
			t.Errorf("%s rewinds forward", stored)
		}
	}
}

func TestATimestampSurvivesJavasTwoFields(t *testing.T) {
	for _, micros := range []int64{0, 1, -1, 999_999, -1_000_001, 1_700_000_000_123_456, BeforeYearOne} {
		var o Offset
		if o.SetMicros(micros); o.Micros() != micros {
			t.Errorf("%d comes back as %d from %s", micros, o.Micros(), o.Encode())
		}
	}
}
