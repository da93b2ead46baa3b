package follow

import "testing"

func TestAdoptionLosesNoChange(t *testing.T) {
	const adoption = true
	simulateAll(t, adoption, string(Proving), string(Cancelled))
}
