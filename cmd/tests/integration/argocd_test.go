package integration

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"sketchlog.io/operator/cmd/internal/scene"
	"sketchlog.io/operator/cmd/internal/testbed"
	"sketchlog.io/operator/crds"
)

const (
	argoPatch = "crds/gitops/argocd-cm.yaml"
	argoKey   = "resource.customizations.health." + crds.Group + "_" + crds.Kind
)

// expectArgo runs the health check as Argo CD does: in gopher-lua, with the object as obj, and
// without the string and math libraries.
func (r *rig) expectArgo(object *unstructured.Unstructured, want string, texts ...string) {
	r.Helper()
	var patch struct{ Data map[string]string }
	r.Must(yaml.Unmarshal(readFile(r, testbed.Path(argoPatch)), &patch))

	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", luaValue(state, object.Object))
	r.Must(state.DoString(patch.Data[argoKey]))

	result := state.Get(-1)
	have, message := state.GetField(result, "status").String(), state.GetField(result, "message").String()
	if have != want || !hasAll(message, texts...) {
		r.Errorf("Argo CD says %s (%s), want %s %q: %s", have, message, want, texts, scene.Field(object, ".status"))
	}
}

func luaValue(state *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		table := state.NewTable()
		for _, item := range value {
			table.Append(luaValue(state, item))
		}
		return table
	case map[string]any:
		table := state.NewTable()
		for key, item := range value {
			table.RawSetString(key, luaValue(state, item))
		}
		return table
	}
	return lua.LNil
}

func TestArgoCDFollowsARollout(t *testing.T) {
	r := newRig(t)
	const unseen = "waiting for the operator"
	r.Apply("c", `{image: "x:held"}`)
	created := r.Get(cluster)
	r.expectArgo(created, "Progressing", unseen)
	delete(created.Object, "status") // as under a CRD that has no default for it
	r.expectArgo(created, "Progressing", unseen)

	r.start()
	r.Await("c", crds.PhasePending, "RollingOut")
	r.expectArgo(r.Get(cluster), "Progressing", "RollingOut: ")
	r.ready(`{image: "x:1"}`)
	r.expectArgo(r.Get(cluster), "Healthy", "Available: ")

	// The answer to an edit still has the old spec's status, which must count neither way.
	r.expectArgo(r.Patch(cluster, `{spec: {image: "x:missing"}}`), "Progressing", unseen)
	r.Await("c", crds.PhaseError, "ImagePullFailed")
	r.expectArgo(r.Get(cluster), "Degraded", "ImagePullFailed: ", "x:missing")
	r.expectArgo(r.Patch(cluster, `{spec: {image: "x:1"}}`), "Progressing", unseen)
}

func TestArgoCDDoesNotWaitForWhatNeedsAPerson(t *testing.T) {
	r := newRig(t)
	stop := r.start()
	expect := func(spec, reason, want string) {
		r.Helper()
		r.Apply("c", spec)
		r.Await("c", crds.PhasePending, reason)
		r.expectArgo(r.Get(cluster), want, reason+": ")
	}
	r.ready("{}")
	expect("{paused: true, maxStreams: 5}", "Paused", "Suspended")
	expect("{"+ephemeral+"}", "WouldLoseData", "Degraded")
	r.Kubectl("", "rollout", "pause", deployment)
	expect("{maxStreams: 5}", "RolloutPaused", "Suspended")

	// This takes long to bring about, so it is written into the last real status.
	stop()
	r.expectArgo(r.Patch(cluster, "[{op: replace, path: /status/conditions/0/reason, value: FieldConflict}]", "status"), "Degraded", "FieldConflict")
}

func TestTheArgoCDPatchKeepsOtherSettings(t *testing.T) {
	r := newRig(t)
	r.Kubectl("", "create", "configmap", "argocd-cm", "--from-literal=url=https://example.com")
	r.Kubectl("", "patch", "configmap", "argocd-cm", "--patch-file", testbed.Path(argoPatch))
	r.Expect("configmap/argocd-cm", ".data.url", "https://example.com")
	r.expectText(scene.Field(r.Get("configmap/argocd-cm"), ".data"), argoKey)
}
