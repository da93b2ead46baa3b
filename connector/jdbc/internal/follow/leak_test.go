package follow

import (
	"os"
	"testing"

	"github.com/tidemark/tidemark/internal/test/leaktest"
)

func TestMain(m *testing.M) { os.Exit(leaktest.Main(m)) }
