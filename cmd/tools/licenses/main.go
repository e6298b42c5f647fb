// Command licenses prints the licence texts of everything that is linked into a program, for
// `make image` and `make release` to ship beside it.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The systems of .goreleaser.yaml. Each links a few packages that the others do not.
var systems = []string{"linux", "darwin", "windows"}

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)(\.txt|\.md|-\w+)?$`)

// linkedPackage has the fields that we need of `go list -json`.
type linkedPackage struct {
	Dir, ImportPath string
	Standard        bool
	Module          struct {
		Path, Version, Dir string
		Main               bool
	}
}

func main() {
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "licenses:", err)
		os.Exit(1)
	}
}

func run(w io.Writer, programs []string) error {
	files := map[string]string{} // by their heading
	for _, system := range systems {
		packages, err := list(system, programs)
		if err != nil {
			return err
		}
		for _, linked := range packages {
			if err := linked.addLicenses(files); err != nil {
				return err
			}
		}
	}
	var all bytes.Buffer
	for _, heading := range slices.Sorted(maps.Keys(files)) {
		text, err := os.ReadFile(files[heading])
		if err != nil {
			return err
		}
		fmt.Fprintf(&all, "======== %s\n\n%s\n", heading, text)
	}
	_, err := all.WriteTo(w)
	return err
}

// list returns the packages that the programs link, without the project's own.
func list(system string, programs []string) (packages []linkedPackage, err error) {
	command := exec.Command("go", append([]string{"list", "-deps", "-json=Dir,ImportPath,Standard,Module"}, programs...)...)
	command.Env, command.Stderr = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var linked linkedPackage
		if err := decoder.Decode(&linked); err != nil {
			return nil, err
		}
		if !linked.Module.Main {
			packages = append(packages, linked)
		}
	}
	return packages, nil
}

// addLicenses looks in every folder from the package's up to its module's, because code that a
// module has copied from elsewhere keeps its own licence beside it.
func (p linkedPackage) addLicenses(files map[string]string) error {
	name, root := p.Module.Path+"@"+p.Module.Version, p.Module.Dir
	if p.Standard {
		name, root = "go", strings.TrimSuffix(p.Dir, filepath.FromSlash("/src/"+p.ImportPath))
	}
	found := false
	for folder := p.Dir; strings.HasPrefix(folder, root); folder = filepath.Dir(folder) {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if file := filepath.Join(folder, entry.Name()); licenseFile.MatchString(entry.Name()) && !entry.IsDir() {
				files[path.Join(name, filepath.ToSlash(strings.TrimPrefix(file, root)))], found = file, true
			}
		}
	}
	if !found {
		return fmt.Errorf("%s has no licence file in %s", name, root)
	}
	return nil
}
