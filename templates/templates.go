// Package templates holds the shape of every object that the operator creates: one YAML template
// an object, the partials that they share, and the launcher that pods run. Package render fills them in.
package templates

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path"
)

// FS holds the templates, and the launcher's source in the folder launcher.
//
//go:embed *.yaml *.tpl unpack.py launcher/*.py launcher/*/*.py
var FS embed.FS

// PackedLauncher is the launcher as one file that Python can run. cmd/tools/pack makes it.
//
//go:embed launcher.pyz
var PackedLauncher []byte

// LauncherHash covers the source and not the packed file, so that another compressor rolls no pod.
func LauncherHash() string {
	hash := sha256.New()
	// Reading an embedded file cannot fail.
	_ = fs.WalkDir(FS, ".", func(name string, _ fs.DirEntry, _ error) error {
		if path.Ext(name) == ".py" {
			source, _ := FS.ReadFile(name)
			fmt.Fprintf(hash, "%s %d\n%s", name, len(source), source)
		}
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
