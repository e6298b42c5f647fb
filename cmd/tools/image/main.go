// Command image packs static Linux binaries of the operator into a container image, with no
// container tool. `make image` runs it. The same binaries always give the same digest.
package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// As in the Dockerfile.
const entrypoint, licensesPath, user = "/sketchlog-operator", "/licenses/THIRD_PARTY_LICENSES.txt", "65532:65532"

// contents is what the image has beside the binary.
type contents struct {
	version, source string
	licenses        string // the path of a file
}

func main() {
	var beside contents
	image := flag.String("name", "", "the image's name and tag")
	archive := flag.String("archive", "", "the file to write: as docker save does for one binary, an OCI layout for several")
	push := flag.Bool("push", false, "also push the image, with the credentials of docker login or podman login")
	flag.StringVar(&beside.version, "version", "", "the version, for the image's label")
	flag.StringVar(&beside.source, "source", "", "where the source code is, for the image's label")
	flag.StringVar(&beside.licenses, "licenses", "", "the file with the licence texts of what is linked in")
	flag.Parse()
	if err := run(*image, *archive, *push, beside, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(image, archive string, push bool, beside contents, binaries []string) error {
	if archive == "" || beside.licenses == "" || len(binaries) == 0 {
		return errors.New("want -name NAME -archive FILE -licenses FILE [-push] BINARY, with one binary for each architecture")
	}
	tag, err := name.NewTag(image, name.WithDefaultRegistry(""))
	if err != nil {
		return err
	}
	// Such a name would otherwise mean Docker Hub.
	if push && tag.RegistryStr() == "" {
		return fmt.Errorf("%s names no registry to push to; set IMAGE to a name such as registry.example.com/%[1]s", image)
	}

	var last v1.Image
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		built, err := buildSettings(binary)
		if err != nil {
			return err
		}
		platform := v1.Platform{OS: built["GOOS"], Architecture: built["GOARCH"]}
		if last, err = pack(binary, beside.licenses, platform, beside.labels(built["vcs.revision"])); err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: last, Descriptor: v1.Descriptor{Platform: &platform}})
	}

	var result interface {
		remote.Taggable
		Digest() (v1.Hash, error)
	}
	if len(binaries) == 1 {
		result, err = last, tarball.WriteToFile(archive, tag, last)
	} else {
		result, err = index, writeLayout(archive, tag, index)
	}
	if err != nil {
		return err
	}
	digest, err := result.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("wrote %s to %s\n", image, archive)
	if push {
		if err := remote.Push(tag, result, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return err
		}
		fmt.Printf("pushed %s@%s\n", image, digest)
	}
	return nil
}

// buildSettings asks the binary itself, so that an image cannot claim the wrong architecture or commit.
func buildSettings(binary string) (map[string]string, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	return settings, nil
}

func (c contents) labels(revision string) map[string]string {
	return map[string]string{
		"org.opencontainers.image.title":    "sketchlog-operator",
		"org.opencontainers.image.version":  c.version,
		"org.opencontainers.image.source":   c.source,
		"org.opencontainers.image.revision": revision,
	}
}

func addFile(writer *tar.Writer, from, to string, mode int64) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	err = writer.WriteHeader(&tar.Header{Name: to[1:], Mode: mode, Size: int64(len(content))})
	_, writeErr := writer.Write(content)
	return errors.Join(err, writeErr)
}

func pack(binary, licenses string, platform v1.Platform, labels map[string]string) (v1.Image, error) {
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	if err := errors.Join(addFile(writer, binary, entrypoint, 0o755), addFile(writer, licenses, licensesPath, 0o644), writer.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{entrypoint}, User: user, Labels: labels},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func writeLayout(archive string, tag name.Tag, index v1.ImageIndex) error {
	folder, err := os.MkdirTemp("", "sketchlog-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	// containerd imports an image under this annotation, and the kubelet looks for the name in full.
	full, err := name.NewTag(tag.String())
	if err != nil {
		return err
	}
	named := v1.Descriptor{Annotations: map[string]string{
		"io.containerd.image.name":          strings.Replace(full.Name(), name.DefaultRegistry+"/", "docker.io/", 1),
		"org.opencontainers.image.ref.name": tag.TagStr(),
	}}
	if _, err := layout.Write(folder, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: named})); err != nil {
		return err
	}
	file, err := os.Create(archive)
	if err != nil {
		return err
	}
	writer := tar.NewWriter(file)
	return errors.Join(writer.AddFS(os.DirFS(folder)), writer.Close(), file.Close())
}
