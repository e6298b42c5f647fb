package main

import (
	"bytes"
	"testing"

	"sketchlog.io/operator/templates"
)

func TestThePackedLauncherIsExactlyWhatItsSourceGives(t *testing.T) {
	packed, err := pack()
	if err != nil || !bytes.Equal(packed, templates.PackedLauncher) {
		t.Errorf("templates/launcher.pyz is another; run `make golden`: %v", err)
	}
}

// With the cluster's other objects, a larger one would take over 80 KiB of etcd.
func TestThePackedLauncherIsSmall(t *testing.T) {
	if size := len(templates.PackedLauncher); size > 60<<10 {
		t.Errorf("it has %d bytes", size)
	}
}
