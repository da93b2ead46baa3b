package lifecycle

// These are in the warnings that a table must have.
const (
	rowSecurity      = "row-level security"
	lostColumn       = "transforms.hide."
	gainedPartitions = "has gained partitions"
)

// missingWarnings returns the warnings that the table should have, and lacks.
func (s *site) missingWarnings(shown status) (problems []string) {
	if s.policy != noPolicy && shown.warning(rowSecurity) == "" {
		problems = append(problems, "no warning says that row-level security is active")
	}
	if present := s.oracle.present(); present.evadesTransform() && shown.warning(lostColumn) == "" {
		problems = append(problems, "no warning says that the transform has lost its column")
	}
	if hasSplitKey(s.reader.records) && s.setup.format == rowFormat && shown.warning(gainedPartitions) == "" {
		problems = append(problems, "no warning says that a key's records lie in several partitions")
	}
	return problems
}

// heedWarning follows the remedy of a warning that stands beside a green status, and reports whether there was one.
func (h *hearing) heedWarning(shown status) bool {
	var text string
	switch {
	case h.oracle.present().evadesTransform():
		text = shown.warning(lostColumn)
	case hasSplitKey(h.reader.records):
		text = shown.warning(gainedPartitions)
	}
	called := h.calledFor(text)
	h.follow(called, text)
	return len(called) > 0
}

// hasSplitKey reports whether the records of some key lie in several partitions, where no consumer can order them.
func hasSplitKey(records []record) bool {
	partitions := map[string]int32{}
	for _, r := range records {
		if before, seen := partitions[string(r.Key)]; seen && r.Key != nil && before != r.Partition {
			return true
		}
		partitions[string(r.Key)] = r.Partition
	}
	return false
}
