package lifecycle

import (
	"slices"
	"testing"
)

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	for seed := range uint64(200) {
		if first, second := draw(seed).String(), draw(seed).String(); first != second {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, first, second)
		}
	}
}

func TestASoakHasEveryKindOfEventAndEveryCauseIsOne(t *testing.T) {
	drawn := map[string]int{}
	var count func(events []event)
	count = func(events []event) {
		for _, e := range events {
			drawn[e.kind]++
			count(e.parts)
		}
	}
	for seed := range uint64(500) {
		count(draw(seed + 1).events)
	}
	for _, k := range kinds() {
		if drawn[k.name] < 10 {
			t.Errorf("500 histories have only %d events of the kind %q", drawn[k.name], k.name)
		}
	}
	for _, r := range remedies() {
		for _, cause := range r.causes {
			if drawn[cause] == 0 && !slices.Contains([]string{keysCollide, seededUnderPolicy, alteredUnderPolicy, newTopic}, cause) {
				t.Errorf("the remedy %q has the cause %q, which is no kind of event", r.name, cause)
			}
		}
	}
}

func TestAnOrdinaryRunHasMirrorsTheLogAndEachList(t *testing.T) {
	drawn := map[string]int{}
	for seed := range uint64(ordinaryRun) {
		s := draw(seed + 1).setup
		drawn[string(s.concealment)]++
		drawn[string(s.table.method)]++
		if s.capture != pollsOnly {
			drawn[map[capture]string{logAlone: "the log alone", logBesideSweeps: "the log beside sweeps"}[s.capture]]++
		}
		if s.hashesKey {
			drawn["a hashed key"]++
		}
	}
	for _, trait := range []string{string(excludeList), string(maskList), string(hashList), "a hashed key", "the log alone", "the log beside sweeps", string(maintainedTime), string(risingID), string(passes)} {
		if drawn[trait] == 0 {
			t.Errorf("none of the first %d histories has %s", ordinaryRun, trait)
		}
	}
}
