package earlier

import (
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

var now = time.Unix(1e9, 0)

func readyPod(name, workload string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{workloadLabel: workload}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Env: []corev1.EnvVar{{Name: "SKETCHLOG_DB_URI"}}}},
			Volumes:    []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}},
		},
		Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: render.ServerContainer, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		},
	}
}

func workload(kind, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"kind": kind, "metadata": map[string]any{"name": name}, "spec": map[string]any{"replicas": int64(2)}}}
}

func claim(name string) corev1.PersistentVolumeClaim {
	return corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{workloadLabel: "statefulset"}}}
}

func measuring(ordinal, message string) corev1.Pod {
	exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: message}}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "c-reader-" + ordinal, Labels: map[string]string{workloadLabel: "reader", ordinalLabel: ordinal}},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: render.StoreContainer, LastTerminationState: exit}}},
	}
}

// started has two old pods, new ones that have started, and just enough room.
func started() Found {
	return Found{
		Cluster: "c",
		Objects: []*unstructured.Unstructured{workload("StatefulSet", "c-sketchlog")},
		Claims:  []corev1.PersistentVolumeClaim{claim("data-c-sketchlog-0"), claim("data-c-sketchlog-1")},
		Pods: []corev1.Pod{
			readyPod("c-sketchlog-0", "statefulset"), readyPod("c-sketchlog-1", "statefulset"), readyPod("new", "servers"), readyPod("store", "store"),
			measuring("0", `{"fileBytes": 100, "freeBytes": 10486360}`), measuring("1", `{"fileBytes": 100}`),
		},
	}
}

func next(t *testing.T, f Found, spec crds.Spec) Step {
	cluster, err := (&crds.SketchLogCluster{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: spec}).Complete()
	if err != nil {
		t.Fatal(err)
	}
	result, err := render.Render(cluster)
	if err != nil {
		t.Fatal(err)
	}
	o := result.Objects
	children := Children{render.RoleSettings: o[0], render.RoleServers: o[1], render.RoleService: o[2], render.RoleScripts: o[3], render.RoleStore: o[5]}
	return f.Next(cluster.Spec, children, now)
}

func TestOldServersGetTimeToSaveOnceTheirRoutersHaveHadAHeadStart(t *testing.T) {
	for stoppingFor, stopped := range map[time.Duration]int{9 * time.Second: 0, 11 * time.Second: 2} {
		router := readyPod("router", "router")
		router.DeletionGracePeriodSeconds = new(int64(80))
		router.DeletionTimestamp = &metav1.Time{Time: now.Add(80*time.Second - stoppingFor)}
		f := started()
		f.Pods = append(f.Pods, router)
		step := next(t, f, crds.Spec{})
		if len(step.StopPods) != stopped || stopped > 0 && step.StopPods[0].GraceSeconds != 600 {
			t.Errorf("after %v: %+v", stoppingFor, step.StopPods)
		}
	}
}

func TestAnOldPodThatIsStillStartingGetsNoTimeToSave(t *testing.T) {
	pod := readyPod("c-sketchlog-0", "statefulset")
	pod.Status.ContainerStatuses[0].Started = new(false)
	stops := stopsOf([]corev1.Pod{pod})
	if stops[0].GraceSeconds != 30 {
		t.Errorf("it gets %d s", stops[0].GraceSeconds)
	}
}

func TestWhatKeepsTheOldPodsServing(t *testing.T) {
	for says, change := range map[string]func(*Found, *crds.Spec){
		"the old Pod c-sketchlog-1 is not ready":   func(f *Found, _ *crds.Spec) { f.Pods[1].Status.Conditions = nil },
		"until the new ones have started":          func(f *Found, _ *crds.Spec) { f.Pods = nil },
		"someone has deleted data-c-sketchlog-1":   func(f *Found, _ *crds.Spec) { f.Claims[1].DeletionTimestamp = &metav1.Time{} },
		"data-c-sketchlog-1 is missing":            func(f *Found, _ *crds.Spec) { f.Claims = f.Claims[:1] },
		"Raise spec.storage.volume.size by 1Mi":    func(f *Found, _ *crds.Spec) { f.Pods[5] = measuring("1", `{"fileBytes": 102}`) },
		"has-room=true; Pod c-reader-1: no luck":   func(f *Found, _ *crds.Spec) { f.Pods[5] = measuring("1", "no luck") },
		"it has been upgraded before":              func(f *Found, _ *crds.Spec) { f.Claims[0].Annotations = map[string]string{TakenInAnnotation: "true"} },
		"step 1 of 4: it has been upgraded before": func(f *Found, _ *crds.Spec) { f.Pods[4] = measuring("0", `{"hasStoreFile": true}`) },
		"until their claims are measured":          func(f *Found, _ *crds.Spec) { f.Pods = f.Pods[2:4] }, // while the old pods restart
		"was for the routers": func(f *Found, spec *crds.Spec) {
			f.Objects = append(f.Objects, workload("Deployment", "c-router"))
			spec.Patches = []crds.Patch{{Kind: "Deployment", Patch: map[string]any{}}}
		},
	} {
		f, spec := started(), crds.Spec{}
		change(&f, &spec)
		step := next(t, f, spec)
		if len(step.StopPods)+len(step.Delete) > 0 || !strings.Contains(step.Obstacle+step.Doing, says) {
			t.Errorf("want %q, have %+v", says, step)
		}
	}
}

func TestAReaderHasOneClaimAndCannotWriteToIt(t *testing.T) {
	f := Found{Cluster: "c", Claims: started().Claims}
	step := next(t, f, crds.Spec{PodTemplate: map[string]any{"spec": map[string]any{"serviceAccountName": "mine"}}})
	pod := render.PodTemplate(step.Apply[0]).Spec
	claims := where(pod.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	mounts := where(pod.Containers[0].VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "data" && m.ReadOnly })
	if len(claims) != 1 || claims[0].PersistentVolumeClaim.ClaimName != "data-c-sketchlog-1" || len(mounts) != 1 || pod.ServiceAccountName != "mine" {
		t.Errorf("%+v", pod)
	}
}

func TestAClaimIsMeasuredOnTheNodeOfItsOldPod(t *testing.T) {
	f := started()
	f.Pods = f.Pods[:4]
	f.Pods[1].Spec.NodeName = "far"
	pod := render.PodTemplate(next(t, f, crds.Spec{}).Apply[1])
	if !reflect.DeepEqual(pod.Spec.Affinity, onNode("far")) || len(pod.Spec.SchedulingGates) > 0 || !claimIn(pod).ReadOnly {
		t.Errorf("%+v", pod)
	}
}

func TestAClaimThatCannotBeMeasuredDoesNotHoldUpTheUpgrade(t *testing.T) {
	for name, change := range map[string]func(*corev1.PersistentVolumeClaim){
		"for one pod": func(c *corev1.PersistentVolumeClaim) {
			c.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
		},
		"vouched for": func(c *corev1.PersistentVolumeClaim) { c.Annotations = map[string]string{hasRoomAnnotation: "true"} },
	} {
		f := started()
		f.Pods = f.Pods[:4]
		change(&f.Claims[0])
		step := next(t, f, crds.Spec{})
		if len(step.StopPods) != 2 {
			t.Errorf("%s: %+v", name, step)
		}
	}
}

func TestAClaimThatAMoveHasRetiredGivesNoNumberOfShards(t *testing.T) {
	f := Found{Cluster: "c", Claims: []corev1.PersistentVolumeClaim{claim("data-c-sketchlog-2"), claim("data-c-sketchlog-0")}}
	f.Claims[0].Labels[shardsLabel] = "retired"
	f.Claims[1].Labels[shardsLabel] = "1"
	settings := &unstructured.Unstructured{Object: map[string]any{}}
	f.announceClaims(crds.Spec{Replicas: new(int32(1))}, Children{render.RoleSettings: settings})
	shards, _, _ := unstructured.NestedString(settings.Object, "data", "SKETCHLOG_EARLIER_SHARDS")
	if shards != "1" {
		t.Errorf("%q shards", shards)
	}
}

func TestAReaderLetsGoOfAClaimThatIsDeleted(t *testing.T) {
	reader := workload("Deployment", "c-reader-1")
	reader.SetLabels(map[string]string{"app.kubernetes.io/component": "reader"})
	f := Found{Cluster: "c", Claims: started().Claims, Objects: []*unstructured.Unstructured{reader}}
	f.Claims[1].DeletionTimestamp = &metav1.Time{}
	step := next(t, f, crds.Spec{})
	if len(step.Apply) != 0 || len(step.Delete) != 1 {
		t.Errorf("%+v", step)
	}
}
