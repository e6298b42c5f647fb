package render

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestTheZipHoldsEveryFileOfTheLauncher(t *testing.T) {
	data, err := base64.StdEncoding.DecodeString(field(t, mustRender(t, "{}"), "ConfigMap/a-scripts", `.binaryData.launcher\.pyz`))
	if err != nil {
		t.Fatal(err)
	}
	zipped, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	onDisk, count := os.DirFS("../templates"), 0
	err = fs.WalkDir(onDisk, "launcher", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".py") {
			return err
		}
		count++
		want, err := fs.ReadFile(onDisk, path)
		have, zipErr := fs.ReadFile(zipped, strings.Replace(path, "launcher/__main__.py", "__main__.py", 1))
		if zipErr != nil || !bytes.Equal(have, want) {
			t.Errorf("%s is not in the zip as it is: %v", path, zipErr)
		}
		return err
	})
	if err != nil || count == 0 || count != len(zipped.File) {
		t.Errorf("%d files in the zip, of %d: %v", len(zipped.File), count, err)
	}
}

func TestTheZipAndItsHashDependOnTheSourceAlone(t *testing.T) {
	zipOf := func(path, source string, modified int64) archive {
		zipped, err := zipLauncher(fstest.MapFS{
			"launcher/__main__.py": {},
			path:                   {Data: []byte(source), ModTime: time.Unix(modified, 0)},
		})
		if err != nil {
			t.Fatal(err)
		}
		return zipped
	}
	first := zipOf("launcher/a.py", "pass", 1e9)
	if zipOf("launcher/a.py", "pass", 2e9) != first {
		t.Error("the same source gives another zip")
	}
	if zipOf("launcher/a.py", "fail", 1e9).sourceHash == first.sourceHash || zipOf("launcher/b.py", "pass", 1e9).sourceHash == first.sourceHash {
		t.Error("another source has the same hash")
	}
}

func TestBothPodsRunTheLauncherAndRollWithIt(t *testing.T) {
	for _, id := range []string{serversID, storeID} {
		expectField(t, "{}", id, `.spec.template.metadata.annotations.sketchlog\.io/launcher-hash`, launcher().sourceHash)
	}
	for _, object := range mustRender(t, `{backup: {url: "s3://b"}}`).Objects {
		pod := PodTemplate(object).Spec
		if RunsLauncher(pod) != (object.GetKind() == "Deployment") {
			t.Errorf("RunsLauncher is wrong about %s", object.GetName())
		}
		for _, container := range pod.InitContainers {
			if container.Name != "litestream" && !slices.Equal(container.Command, LauncherCommand(container.Name)) {
				t.Errorf("%s runs %q", container.Name, container.Command)
			}
		}
	}
	earlier := corev1.Container{Name: ServerContainer, Command: []string{"python", "/scripts/launch.py"}}
	if RunsLauncher(corev1.PodSpec{Containers: []corev1.Container{earlier}}) {
		t.Error("an earlier release's pod passes for one of ours")
	}
}
