package guard

import (
	"strings"
	"testing"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

var (
	volume    = Storage{Kind: crds.StorageVolume}
	ephemeral = Storage{Kind: crds.StorageEphemeral}
	copied    = Storage{Kind: crds.StorageVolume, CopyURL: "s3://a"}
	elsewhere = Storage{Kind: crds.StorageVolume, CopyURL: "s3://b"}
)

func scaling(holds Place, before, after int32) Workload {
	w := Workload{Before: before, After: after}
	for range before {
		w.Pods = append(w.Pods, Pod{Holds: holds})
	}
	return w
}

func restarting(holds Place, replicas int32) Workload {
	w := scaling(holds, replicas, replicas)
	w.Restarts = true
	return w
}

func TestWhatAChangeLosesAndWhatDiffSays(t *testing.T) {
	upToDate := restarting(OnEmptyDir, 1)
	upToDate.Pods[0].UpToDate = true
	secondStore := scaling(OnEmptyDir, 2, 1)
	secondStore.Pods[1].Holds = Nowhere

	for name, test := range map[string]struct {
		change Transition
		loses  bool
		says   string
	}{
		"servers restart":       {Transition{Servers: restarting(Nowhere, 3)}, false, "restarts 3 pods; servers keep nothing"},
		"servers scale down":    {Transition{Servers: scaling(Nowhere, 3, 2)}, false, "stops 1 of 3 pods; servers keep nothing"},
		"all servers stop":      {Transition{Servers: scaling(Nowhere, 3, 0)}, false, "no request is answered"},
		"servers scale up":      {Transition{Servers: scaling(InMemory, 1, 2)}, false, ""},
		"memory is restarted":   {Transition{Servers: restarting(InMemory, 1)}, true, "restarts 1 pod; streams held in memory"},
		"memory is scaled away": {Transition{Servers: scaling(InMemory, 2, 1)}, true, "stops 1 of 2 pods; streams held in memory"},

		"the store restarts":       {Transition{From: volume, To: volume, Claim: ClaimKept, Store: restarting(OnClaim, 1)}, false, "requests wait"},
		"the store stops":          {Transition{From: volume, To: volume, Claim: ClaimKept, Store: scaling(OnClaim, 1, 0)}, false, "stay on the claim"},
		"its claim is deleted":     {Transition{From: volume, To: volume, Claim: ClaimDeleted, Store: scaling(OnClaim, 1, 0)}, true, "its streams will be lost"},
		"the same, with a copy":    {Transition{From: copied, To: copied, Claim: ClaimDeleted, Store: restarting(OnClaim, 1)}, true, "have not reached the bucket"},
		"no pod holds it":          {Transition{From: copied, To: copied, Claim: ClaimDeleted, Store: scaling(Nowhere, 1, 0)}, false, ""},
		"an emptyDir is restarted": {Transition{From: ephemeral, To: volume, Store: restarting(OnEmptyDir, 1)}, true, "restarts the store; its storage is ephemeral"},
		"an emptyDir is stopped":   {Transition{From: ephemeral, To: ephemeral, Store: scaling(OnEmptyDir, 1, 0)}, true, "stops the store; its storage is ephemeral"},
		"its pod is up to date":    {Transition{From: ephemeral, To: ephemeral, Store: upToDate}, false, ""},
		"a second never started":   {Transition{From: ephemeral, To: ephemeral, Store: secondStore}, false, ""},

		"other storage":           {Transition{From: volume, To: ephemeral, Claim: ClaimKept}, true, "moves to other storage"},
		"the claim was not used":  {Transition{From: volume, To: ephemeral, Claim: ClaimUnused}, false, ""},
		"a backup starts":         {Transition{From: volume, To: copied, Claim: ClaimKept}, false, "will be copied to s3://a"},
		"a backup ends":           {Transition{From: copied, To: volume, Claim: ClaimKept}, false, "ends the backup"},
		"a backup moves":          {Transition{From: copied, To: elsewhere, Claim: ClaimKept}, false, "starts a new copy at s3://b"},
		"it starts too late":      {Transition{From: volume, To: copied, Claim: ClaimDeleted}, true, "has no copy"},
		"it ends with no claim":   {Transition{From: copied, To: volume, Claim: ClaimDeleted}, true, "leaves the copy at s3://a"},
		"it moves before a fill":  {Transition{From: copied, To: elsewhere, Claim: ClaimEmpty}, true, "leaves the copy at s3://a"},
		"it is mended for a fill": {Transition{From: copied, To: copied, Claim: ClaimEmpty, Store: restarting(OnClaim, 1)}, false, "restarts the store"},
	} {
		c := test.change
		loses := len(c.Losses(render.RoleServers))+len(c.Losses(render.RoleStore)) > 0
		says := strings.Join(append(c.OfServers(), c.OfStore()...), "\n")
		if loses != test.loses || !strings.Contains(says, test.says) || (says == "") != (test.says == "") {
			t.Errorf("%s: loses is %v, and diff says %q", name, loses, says)
		}
	}
}

func TestWhatADeletionTakesWithIt(t *testing.T) {
	for holds, want := range map[Place]string{
		Nowhere:    "can no longer be queried",
		InMemory:   "will be lost",
		OnEmptyDir: "will be lost",
		OnClaim:    "stay on the claim",
	} {
		lines := OfDeletion(1, holds, "s3://a")
		if len(lines) != 2 || !strings.HasSuffix(lines[0], want) || !strings.Contains(lines[1], "s3://a stays") {
			t.Error(lines)
		}
	}
}
