package conformance

import (
	"os"
	"testing"

	"github.com/tidemark/tidemark/internal/test/leaktest"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestMain(m *testing.M) { os.Exit(leaktest.Main(m, restBridge, testrig.CloseJDBC)) }
