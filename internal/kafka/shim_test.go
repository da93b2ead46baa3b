package kafka

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// UseShim chooses the path of a producer that has sent nothing yet.
func (p *Producer) UseShim(use bool) {
	p.shim = nil
	if use {
		p.shim = newShim(p)
	}
}

func TestTheShimIsForTheClientThatWeBuildWith(t *testing.T) {
	goMod, err := os.ReadFile("../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	_, library := rd.LibraryVersion()
	if !strings.Contains(string(goMod), clientModule+" "+testedVersion+"\n") || "v"+library != testedVersion {
		t.Errorf("the client is no longer %s, so loads are slower; check shim.go against it, and change testedVersion", testedVersion)
	}
}

func TestAnyOtherClientGoesWithoutTheShim(t *testing.T) {
	library := strings.TrimPrefix(testedVersion, "v")
	for name, c := range map[string]struct {
		module  debug.Module
		library string
		want    bool
	}{
		"the tested one":     {debug.Module{Path: clientModule, Version: testedVersion}, library, true},
		"a newer one":        {debug.Module{Path: clientModule, Version: "v2.99.0"}, library, false},
		"a fork":             {debug.Module{Path: clientModule, Version: testedVersion, Replace: &debug.Module{}}, library, false},
		"another librdkafka": {debug.Module{Path: clientModule, Version: testedVersion}, "2.99.0", false},
		"an unknown one":     {debug.Module{}, library, false},
	} {
		if got := isTested([]*debug.Module{&c.module}, c.library); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
