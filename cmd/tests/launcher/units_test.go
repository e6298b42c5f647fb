//go:build linux

package launcher

import (
	"strings"
	"testing"

	"sketchlog.io/operator/cmd/internal/postgres"
	"sketchlog.io/operator/cmd/internal/testbed"
)

// TestUnits runs templates/launcher_test.
func TestUnits(t *testing.T) {
	t.Parallel()
	for name, libraries := range map[string]string{"newest": newestLibraries, "image": imageLibraries} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			command := testbed.Command(pythonWith(t, libraries), "-B", "-m", "unittest", "discover", "--start-directory", "launcher_test", "--top-level-directory", ".")
			command.Dir = testbed.Path("templates")
			database := postgres.Start(t, "127.0.0.1")
			command.Env = append(command.Env, "TEST_DATABASE_URI="+postgres.URI(database.Address))
			output, err := command.CombinedOutput()
			if err != nil || strings.Contains(string(output), "Ran 0 tests") {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
