package crds

import (
	"strings"
	"testing"
)

func completed(t *testing.T, name, spec string) Spec {
	t.Helper()
	documents, err := read(head + "metadata: {name: " + name + "}\nspec: " + spec)
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := documents[0].Cluster.Complete()
	if err != nil {
		t.Fatal(err)
	}
	return cluster.Spec
}

func TestStreamsAreOnAVolumeUnlessTheSpecSaysOtherwise(t *testing.T) {
	for _, test := range []struct {
		spec string
		kind StorageKind
		size string
	}{
		{"{}", StorageVolume, "1Gi"},
		{"{storage: {}}", StorageVolume, "1Gi"},
		{"{storage: {ephemeral: false, volume: {size: 5Gi}}}", StorageVolume, "5Gi"},
		{"{storage: {ephemeral: true}}", StorageEphemeral, "1Gi"},
		{"{replicas: 3, storage: {database: {uriSecretRef: {name: a, key: b}}}}", StorageDatabase, "1Gi"},
	} {
		spec := completed(t, "a", test.spec)
		if spec.StorageKind() != test.kind || spec.Volume().Size.String() != test.size {
			t.Errorf("%s: %s of %s", test.spec, spec.StorageKind(), spec.Volume().Size)
		}
	}
}

func TestDataIsKeptUnlessTheSpecSaysOtherwise(t *testing.T) {
	if !(Spec{}).KeepsData() || !completed(t, "a", "{}").KeepsData() {
		t.Error("keepData is off by default")
	}
	if completed(t, "a", "{keepData: false}").KeepsData() {
		t.Error("keepData cannot be turned off")
	}
}

func TestTheFieldsWithNoEffectLimitNothing(t *testing.T) {
	spec := completed(t, strings.Repeat("a", 53), "{replicas: 101, mesh: {secretRef: {name: a, key: b}}, sharding: {}, storage: {durable: true, ephemeral: true}}")
	if spec.Mesh == nil || spec.Sharding == nil || !spec.Storage.Durable {
		t.Errorf("a field is lost, so no warning could name it: %+v", spec)
	}
}
