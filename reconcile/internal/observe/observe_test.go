package observe

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/render"
)

func TestDiagnose(t *testing.T) {
	const crashed = "lastState: {terminated: {exitCode: 137, reason: OOMKilled}}"
	for text, want := range map[string]string{
		"containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]":                                                                  "",
		"containerStatuses: [{state: {waiting: {reason: InvalidImageName}}}]":                                                                   reason.ImagePullFailed,
		"initContainerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]":                                                                   reason.ImagePullFailed,
		`containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: secret "a" not found}}}]`:                          reason.SecretMissing,
		"containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: couldn't find key k in Secret a}}}]":               reason.SecretMissing,
		"containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: image will run as root}}}]":                        reason.ContainerFailed,
		"containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}, " + crashed + "}]":                                                  reason.CrashLoop,
		"containerStatuses: [{state: {running: {}}, restartCount: 3, " + crashed + "}]":                                                         reason.CrashLoop,
		"containerStatuses: [{state: {running: {}}, restartCount: 1, " + crashed + "}]":                                                         "",
		"containerStatuses: [{state: {running: {}}, restartCount: 3, started: true, " + crashed + "}]":                                          "",
		`containerStatuses: [{state: {terminated: {exitCode: 1, message: "EarlierRelease: it has sketchlog.db"}}}]`:                             reason.EarlierRelease,
		`containerStatuses: [{state: {terminated: {message: "ClaimLost: the claim is empty"}}}]`:                                                reason.ClaimLost,
		`containerStatuses: [{state: {running: {}}, lastState: {terminated: {message: "DatabaseDamaged: page 3"}}}]`:                            reason.DatabaseDamaged,
		`containerStatuses: [{name: sketchlog, state: {running: {}}, started: true, lastState: {terminated: {message: "TokenEmpty: x"}}}]`:      "",
		`initContainerStatuses: [{name: restore, state: {running: {}}, started: true, lastState: {terminated: {message: "BackupDamaged: x"}}}]`: reason.BackupDamaged,
		`containerStatuses: [{state: {terminated: {exitCode: 1, message: "Available: all is well"}}, restartCount: 3}]`:                         reason.CrashLoop,
		`conditions: [{type: PodScheduled, status: "False", message: Insufficient cpu}]`:                                                        reason.Unschedulable,
		`conditions: [{type: PodScheduled, status: "False", message: pod has unbound immediate PersistentVolumeClaims}]`:                        reason.ClaimUnbound,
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
		{"FailedMount", `volume "v" : secret "a" not found`, reason.SecretMissing},
		{"FailedMount", `volume "v" : [secret "a" not found, configmap "b" not found]`, reason.SecretMissing},
		{"FailedMount", `volume "v" : references non-existent secret key: k`, reason.SecretMissing},
		{"FailedMount", `volume "v" : configmap "a" not found`, reason.ContainerFailed},
		{"FailedMount", `volume "v" : configmap references non-existent config key: k`, reason.ContainerFailed},
		{"FailedMount", `volume "secret" : failed to sync secret cache: timed out`, reason.PodNotReady},
		{"Unhealthy", `Readiness probe failed: secret "a" not found`, reason.PodNotReady},
	} {
		if have := (Pod{}).DiagnosedBy(&corev1.Event{Reason: test.reason, Message: test.message}).Reason; have != test.want {
			t.Errorf("%s: %q, want %q", test.message, have, test.want)
		}
	}
}

func TestAProbesCodeMeansWhatThatProgramMeansByIt(t *testing.T) {
	for _, test := range []struct {
		role       render.Role
		code, want string
	}{
		{render.RoleServers, "424", reason.StoreUnreachable},
		{render.RoleServers, "503", reason.PodNotReady},
		{render.RoleServers, "500", reason.PodNotReady},
		{render.RoleStore, "507", reason.CannotSave},
		{render.RoleStore, "403", reason.BackupStale},
		{render.RoleStore, "409", reason.BackupConflict},
	} {
		event := &corev1.Event{Reason: "Unhealthy", Message: "Readiness probe failed: HTTP probe failed with statuscode: " + test.code}
		have := Pod{Role: test.role}.DiagnosedBy(event).Reason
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
		if SummarizePod("c", &pod).HasRun != want {
			t.Errorf("%s: want %v", container, want)
		}
	}
}

func TestTellingALostClaimFromANewCluster(t *testing.T) {
	recorded := crds.Status{Accepted: crds.Accepted{Spec: "{}"}}
	for name, test := range map[string]struct {
		status crds.Status
		store  Object
		want   bool
	}{
		"the status names it":         {crds.Status{Claim: "x"}, Object{Owner: "u", Deployment: &Workload{}}, true},
		"just created":                {crds.Status{}, Object{Owner: "u", Deployment: &Workload{Setup: Setup{MountsClaim: true}, Wanted: 1}}, false},
		"edited, and never bound":     {recorded, Object{Owner: "u", Deployment: &Workload{Setup: Setup{MountsClaim: true}, Edited: true}}, false},
		"edited, with no status":      {crds.Status{}, Object{Owner: "u", Deployment: &Workload{Setup: Setup{MountsClaim: true}, Edited: true}}, true},
		"the same, but ephemeral":     {crds.Status{}, Object{Owner: "u", Deployment: &Workload{Edited: true}}, false},
		"it ran while we did not":     {recorded, Object{Owner: "u", Deployment: &Workload{Setup: Setup{MountsClaim: true}, RolledOut: true, Wanted: 1}}, true},
		"rolled out with no replicas": {recorded, Object{Owner: "u", Deployment: &Workload{Setup: Setup{MountsClaim: true}, RolledOut: true}}, false},
		"restored without its claim":  {crds.Status{}, Object{Deployment: &Workload{Setup: Setup{MountsClaim: true}}}, true},
		"a deleted cluster's":         {crds.Status{}, Object{Owner: "other", Deployment: &Workload{Setup: Setup{MountsClaim: true}, Edited: true}}, false},
	} {
		seen := NewOverview(&Cluster{UID: "u", Status: test.status}, nil, nil)
		store := seen.Child(render.RoleStore)
		store.Owner = test.store.Owner
		store.Deployment = test.store.Deployment
		seen.Set(store)
		if seen.HadClaim() != test.want {
			t.Errorf("%s: want %v", name, test.want)
		}
	}
}
