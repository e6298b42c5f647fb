package render

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/templates"
)

// The names of the main containers.
const (
	ServerContainer = "sketchlog"
	StoreContainer  = "store"
	// These two are init containers of the store's pod, and come with spec.backup.
	RestoreContainer = "restore"
	BackupContainer  = "backup"
)

// ExpectsDataVariable is the key of the ConfigMap that [Situation.ExpectsData] sets.
const ExpectsDataVariable = "SKETCHLOG_EXPECTS_DATA"

const launcherFile = "launcher.pyz"

// LauncherCommand returns the command that runs one of the launcher's programs in a container of ours.
func LauncherCommand(program string) []string {
	return []string{"python", "/scripts/" + launcherFile, program}
}

// RunsLauncher reports whether a pod is a server or a store, and not an earlier release's.
func RunsLauncher(pod corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool {
		return slices.Equal(c.Command, LauncherCommand("server")) || slices.Equal(c.Command, LauncherCommand("store"))
	})
}

// archive is the launcher as a file that Python can run.
type archive struct {
	zipBase64 string
	// sourceHash does not cover the zip, so that another compressor rolls no pod.
	sourceHash string
}

var launcher = sync.OnceValue(func() archive {
	zipped, err := zipLauncher(templates.FS)
	if err != nil {
		panic(err) // the files are part of the program
	}
	return zipped
})

func zipLauncher(files fs.FS) (archive, error) {
	var zipped bytes.Buffer
	writer := zip.NewWriter(&zipped)
	hash := sha256.New()
	err := fs.WalkDir(files, "launcher", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		fmt.Fprintf(hash, "%s %d\n%s", path, len(source), source)
		return addToZip(writer, path, source)
	})
	if err != nil {
		return archive{}, err
	}
	if err := writer.Close(); err != nil {
		return archive{}, err
	}
	return archive{
		zipBase64:  base64.StdEncoding.EncodeToString(zipped.Bytes()),
		sourceHash: hex.EncodeToString(hash.Sum(nil)[:8]),
	}, nil
}

func addToZip(writer *zip.Writer, path string, source []byte) error {
	if path == "launcher/__main__.py" {
		path = "__main__.py" // where Python starts
	}
	earliest := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	file, err := writer.CreateHeader(&zip.FileHeader{Name: path, Method: zip.Deflate, Modified: earliest})
	if err != nil {
		return err
	}
	_, err = file.Write(source)
	return err
}
