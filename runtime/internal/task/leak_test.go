package task

import (
	"os"
	"testing"

	"github.com/tidemark/tidemark/internal/leaktest"
)

func TestMain(m *testing.M) { os.Exit(leaktest.Main(m)) }
