package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Any file will do for the licences.
var beside = contents{version: "v1.2.3", source: "https://git.example.com/operator", licenses: "main.go"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// program builds an empty program, which is much quicker than the operator.
func program(t *testing.T, arch string) string {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-trimpath", "-o", "program", "main.go")
	build.Dir, build.Env = folder, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(folder, "program")
}

// inRegistry returns a name in a registry on loopback, and hides the user's credentials.
func inRegistry(t *testing.T) name.Tag {
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, filepath.Join(t.TempDir(), "absent"))
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return must(name.NewTag(server.Listener.Addr().String() + "/operator:v1"))
}

func checkImage(t *testing.T, image v1.Image, arch, binary string) {
	t.Helper()
	config := must(image.ConfigFile())
	if got := config.Platform().String(); got != "linux/"+arch {
		t.Errorf("the image for %s is for %s", arch, got)
	}
	ending := fmt.Sprintf("USER %s\nENTRYPOINT %q\n", config.Config.User, config.Config.Entrypoint)
	dockerfile := string(must(os.ReadFile("../../../Dockerfile")))
	if !strings.HasSuffix(dockerfile, ending) {
		t.Errorf("the Dockerfile does not end as the image does:\n%s", ending)
	}
	labels := config.Config.Labels
	if labels["org.opencontainers.image.version"] != beside.version || labels["org.opencontainers.image.source"] != beside.source {
		t.Errorf("the labels are %v", labels)
	}
	for label := range labels {
		if !strings.Contains(dockerfile, label+"=") {
			t.Errorf("the Dockerfile lacks the label %s", label)
		}
	}
	content := mutate.Extract(image)
	defer content.Close()
	files := tar.NewReader(content)
	header := must(files.Next())
	if "/"+header.Name != config.Config.Entrypoint[0] || header.Mode != 0o755 || !bytes.Equal(must(io.ReadAll(files)), must(os.ReadFile(binary))) {
		t.Errorf("the entry point is not the binary for %s: %+v", arch, header)
	}
	header = must(files.Next())
	if !strings.Contains(dockerfile, " /"+header.Name+"\n") || !bytes.Equal(must(io.ReadAll(files)), must(os.ReadFile(beside.licenses))) {
		t.Errorf("the licences are not where the Dockerfile puts them: %+v", header)
	}
}

func TestAnImageIsPushedOnlyOnRequest(t *testing.T) {
	binary, archive := program(t, "amd64"), filepath.Join(t.TempDir(), "image.tar")
	tag := inRegistry(t)
	if err := run(tag.String(), archive, false, beside, []string{binary}); err != nil {
		t.Fatal(err)
	}
	saved := must(tarball.ImageFromPath(archive, &tag))
	checkImage(t, saved, "amd64", binary)
	savedID := must(saved.ConfigName())
	if _, err := remote.Head(tag); err == nil {
		t.Fatal("the image was pushed")
	}

	if err := run(tag.String(), archive, true, beside, []string{binary}); err != nil {
		t.Fatal(err)
	}
	if pushedID := must(must(remote.Image(tag)).ConfigName()); pushedID != savedID {
		t.Errorf("one binary gave the images %s and %s", savedID, pushedID)
	}
}

func TestAPushNeedsARegistryInTheName(t *testing.T) {
	for _, image := range []string{"sketchlog-operator:local", "team/sketchlog-operator:v1"} {
		// With no binary, nothing could be pushed even if the check were gone.
		err := run(image, filepath.Join(t.TempDir(), "image.tar"), true, beside, []string{"absent"})
		if err == nil || !strings.Contains(err.Error(), "names no registry") {
			t.Errorf("%s: %v", image, err)
		}
	}
}

func TestSeveralArchitecturesShareOneName(t *testing.T) {
	binaries := map[string]string{"amd64": program(t, "amd64"), "arm64": program(t, "arm64")}
	folder, tag := t.TempDir(), inRegistry(t)
	archive := filepath.Join(folder, "image.tar")
	if err := run(tag.String(), archive, true, beside, []string{binaries["amd64"], binaries["arm64"]}); err != nil {
		t.Fatal(err)
	}
	for arch, binary := range binaries {
		checkImage(t, must(remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))), arch, binary)
	}

	must(exec.Command("tar", "-xf", archive, "-C", folder).Output())
	saved := must(must(layout.ImageIndexFromPath(folder)).IndexManifest()).Manifests[0]
	if pushed := must(remote.Head(tag)); saved.Digest != pushed.Digest || saved.Annotations["io.containerd.image.name"] != tag.String() {
		t.Errorf("pushed %s as %s, but saved %+v", pushed.Digest, tag, saved)
	}
}
