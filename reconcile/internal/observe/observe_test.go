package observe

import (
	"testing"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

func TestDiagnose(t *testing.T) {
	const crashed = "lastState: {terminated: {exitCode: 137, reason: OOMKilled}}"
	for text, want := range map[string]string{
		"containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]":                                                                  "",
		"containerStatuses: [{state: {waiting: {reason: InvalidImageName}}}]":                                                                   ImagePullFailed,
		"initContainerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]":                                                                   ImagePullFailed,
		`containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: secret "a" not found}}}]`:                          SecretMissing,
		"containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: couldn't find key k in Secret a}}}]":               SecretMissing,
		"containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: image will run as root}}}]":                        ContainerFailed,
		"containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}, " + crashed + "}]":                                                  CrashLoop,
		"containerStatuses: [{state: {running: {}}, restartCount: 3, " + crashed + "}]":                                                         CrashLoop,
		"containerStatuses: [{state: {running: {}}, restartCount: 1, " + crashed + "}]":                                                         "",
		"containerStatuses: [{state: {running: {}}, restartCount: 3, started: true, " + crashed + "}]":                                          "",
		`containerStatuses: [{state: {terminated: {exitCode: 1, message: "EarlierRelease: it has sketchlog.db"}}}]`:                             EarlierRelease,
		`containerStatuses: [{state: {terminated: {message: "ClaimLost: the claim is empty"}}}]`:                                                ClaimLost,
		`containerStatuses: [{state: {running: {}}, lastState: {terminated: {message: "DatabaseDamaged: page 3"}}}]`:                            DatabaseDamaged,
		`containerStatuses: [{name: sketchlog, state: {running: {}}, started: true, lastState: {terminated: {message: "TokenEmpty: x"}}}]`:      "",
		`initContainerStatuses: [{name: restore, state: {running: {}}, started: true, lastState: {terminated: {message: "BackupDamaged: x"}}}]`: BackupDamaged,
		`containerStatuses: [{state: {terminated: {exitCode: 1, message: "Available: all is well"}}, restartCount: 3}]`:                         CrashLoop,
		`conditions: [{type: PodScheduled, status: "False", message: Insufficient cpu}]`:                                                        Unschedulable,
		`conditions: [{type: PodScheduled, status: "False", message: pod has unbound immediate PersistentVolumeClaims}]`:                        ClaimUnbound,
	} {
		var status corev1.PodStatus
		if err := yaml.UnmarshalStrict([]byte(text), &status); err != nil {
			t.Fatal(err)
		}
		if have, _ := diagnose(status); have != want {
			t.Errorf("%s: %q, want %q", text, have, want)
		}
	}
}

func TestDiagnoseEvent(t *testing.T) {
	for _, test := range []struct{ reason, message, want string }{
		{"FailedMount", `volume "v" : secret "a" not found`, SecretMissing},
		{"FailedMount", `volume "v" : [secret "a" not found, configmap "b" not found]`, SecretMissing},
		{"FailedMount", `volume "v" : references non-existent secret key: k`, SecretMissing},
		{"FailedMount", `volume "v" : configmap "a" not found`, ContainerFailed},
		{"FailedMount", `volume "v" : configmap references non-existent config key: k`, ContainerFailed},
		{"FailedMount", `volume "secret" : failed to sync secret cache: timed out`, PodNotReady},
		{"Unhealthy", `Readiness probe failed: secret "a" not found`, PodNotReady},
	} {
		if have := diagnoseEvent(&corev1.Event{Reason: test.reason, Message: test.message}); have != test.want {
			t.Errorf("%s: %q, want %q", test.message, have, test.want)
		}
	}
}

func TestAProbesCodeMeansWhatThatProgramMeansByIt(t *testing.T) {
	for _, test := range []struct {
		role       render.Role
		code, want string
	}{
		{render.RoleServers, "424", StoreUnreachable},
		{render.RoleServers, "503", PodNotReady},
		{render.RoleServers, "500", PodNotReady},
		{render.RoleStore, "507", CannotSave},
		{render.RoleStore, "403", BackupStale},
		{render.RoleStore, "409", BackupConflict},
	} {
		event := &corev1.Event{Reason: "Unhealthy", Message: "Readiness probe failed: HTTP probe failed with statuscode: " + test.code}
		have := explain(UnreadyPod{Role: test.role}, event).Reason
		if have != test.want {
			t.Errorf("%+v: %s", test, have)
		}
	}
}

func TestWhetherAPodMayHaveTakenEvents(t *testing.T) {
	for container, want := range map[string]bool{
		"state: {waiting: {reason: ImagePullBackOff}}":               false,
		"state: {running: {}}, started: false":                       false,
		"state: {running: {}}, started: true":                        true,
		"lastState: {terminated: {reason: OOMKilled}}":               true,
		"lastState: {terminated: {reason: StartError}}":              false,
		`state: {terminated: {message: "UnsupportedImage: no app"}}`: false,
	} {
		var pod corev1.Pod
		if err := yaml.UnmarshalStrict([]byte("status: {containerStatuses: [{name: sidecar}, {name: store, "+container+"}]}"), &pod); err != nil {
			t.Fatal(err)
		}
		if newPod(&pod).HasRun != want {
			t.Errorf("%s: want %v", container, want)
		}
	}
}

func withStore(status crds.Status, store Summary) Snapshot {
	observed := Empty(&Cluster{UID: "u", Status: status})
	child := observed.ByRole(render.RoleStore)
	child.Current = &store
	return observed.With(child)
}

func TestTellingALostClaimFromANewCluster(t *testing.T) {
	recorded := crds.Status{Accepted: crds.Accepted{Spec: "{}"}}
	for name, test := range map[string]struct {
		status crds.Status
		store  Summary
		want   bool
	}{
		"the status names it":         {crds.Status{Claim: "x"}, Summary{Owner: "u", Workload: &Workload{}}, true},
		"just created":                {crds.Status{}, Summary{Owner: "u", Workload: &Workload{MountsClaim: true, Wanted: 1}}, false},
		"edited, and never bound":     {recorded, Summary{Owner: "u", Workload: &Workload{MountsClaim: true, Edited: true}}, false},
		"edited, with no status":      {crds.Status{}, Summary{Owner: "u", Workload: &Workload{MountsClaim: true, Edited: true}}, true},
		"the same, but ephemeral":     {crds.Status{}, Summary{Owner: "u", Workload: &Workload{Edited: true}}, false},
		"it ran while we did not":     {recorded, Summary{Owner: "u", Workload: &Workload{MountsClaim: true, RolledOut: true, Wanted: 1}}, true},
		"rolled out with no replicas": {recorded, Summary{Owner: "u", Workload: &Workload{MountsClaim: true, RolledOut: true}}, false},
		"restored without its claim":  {crds.Status{}, Summary{Workload: &Workload{MountsClaim: true}}, true},
		"a deleted cluster's":         {crds.Status{}, Summary{Owner: "other", Workload: &Workload{MountsClaim: true, Edited: true}}, false},
	} {
		if withStore(test.status, test.store).UsedClaim() != test.want {
			t.Errorf("%s: want %v", name, test.want)
		}
	}
}

// With minReadySeconds, that is all that changes as a rollout ends.
func TestTheFingerprintHasTheAvailablePods(t *testing.T) {
	fingerprint := func(available int32) uint64 {
		return withStore(crds.Status{}, Summary{OwnedFields: unique.Make(""), Workload: &Workload{Ready: 1, Available: available}}).Fingerprint()
	}
	if fingerprint(0) == fingerprint(1) {
		t.Error("it is the same")
	}
}

func TestTheStoreNeverGoesBackInTime(t *testing.T) {
	s := &store[string]{
		summarize: func(object metav1.Object) (Key, *string, bool) { return Key{}, new(object.GetResourceVersion()), true },
		changed:   func(Key, *string, *string) {},
	}
	at := func(version string) *metav1.ObjectMeta {
		return &metav1.ObjectMeta{Name: "a", ResourceVersion: version}
	}
	wrote := func(version string) func() error {
		return func() error { s.remember(Key{}, "a", version, &version); return nil }
	}
	for _, step := range []struct {
		what string
		do   func() error
		want string
	}{
		{"list", func() error { return s.Replace(nil, "5") }, ""},
		{"our write", wrote("8"), "8"},
		{"an older event", func() error { return s.Add(at("6")) }, "8"},
		{"an older deletion", func() error { return s.Delete(at("7")) }, "8"},
		{"a newer event", func() error { return s.Update(at("10")) }, "10"},
		{"the late answer to a write", wrote("9"), "10"},
		{"a deletion", func() error { return s.Delete(at("12")) }, ""},
		{"a late answer about the deleted", wrote("11"), ""},
	} {
		err, have := step.do(), ""
		if value, _ := s.get(Key{}, "a"); value != nil {
			have = *value
		}
		if err != nil || have != step.want {
			t.Fatalf("after %s: version %q, want %q (%v)", step.what, have, step.want, err)
		}
	}
}
