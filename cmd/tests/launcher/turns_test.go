//go:build linux

package launcher

import (
	"flag"
	"runtime"
	"testing"
	"time"
)

// turns bounds the tests that work at once. With many more than there are cores, the launcher's short timeouts would run out.
var turns = make(chan struct{}, max(6, runtime.GOMAXPROCS(0)))

func TestMain(m *testing.M) {
	// Go's own bound would also count the tests that only wait.
	err := flag.Set("test.parallel", "1000")
	if err != nil {
		panic(err)
	}
	m.Run()
}

// takeTurn runs a test in parallel, once it has a turn.
func takeTurn(t *testing.T) {
	t.Parallel()
	asked := time.Now()
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
	t.Logf("waited %.0f s for its turn", time.Since(asked).Seconds())
}

// mostlyWaits runs a test in parallel, and from the start. It is for those that wait out a timeout of the launcher's, and need no core meanwhile.
func mostlyWaits(t *testing.T) {
	t.Parallel()
}
