package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/cmd/internal/testbed"
)

func (b *bench) steadyState() {
	heading("A converged fleet of %d", b.clusters)
	b.withFleet(b.clusters, func(f *fleet) {
		cold := f.coldStart(func() process { return f.startOperator(nil) })
		defer cold.stop()
		f.pause(150 * time.Second) // half a heartbeat period, after which they come at their steady rate
		f.idle(cold.process)

		var repairs []time.Duration
		for i := range min(51, f.size) {
			repairs = append(repairs, f.timeToRepair(clusterName(i)))
		}
		row("drift repair", "median %d ms, slowest %d ms of %d", median(repairs).Milliseconds(), slices.Max(repairs).Milliseconds(), len(repairs))
		cold.stop()

		plain := f.restart(nil, "during-start")
		plain.report()

		sweeping := f.startOperator(nil, "--reconcile-interval", "0.001")
		defer sweeping.stop()
		f.awaitReconciles(sweeping, 2*f.size)
		row("a cluster created during endless sweeps is served in", "%d ms", f.timeToServe("during-sweep").Milliseconds())
		sweeping.stop()

		f.createConfigMaps(200, 240_000)
		withMaps := f.restart(nil, "with-maps")
		row("200 unrelated ConfigMaps with 240 KB of metadata", "%.0f MiB at the peak", withMaps.peak)
		f.createPods(10 * f.size)
		withPods := f.restart(nil, "with-pods")
		row(fmt.Sprintf("%d running pods", 10*f.size), "%+.0f MiB at the peak, %+.1f s of CPU at start", withPods.peak-withMaps.peak, (withPods.cpu - withMaps.cpu).Seconds())
	})
}

func (f *fleet) pause(duration time.Duration) {
	select {
	case <-f.ctx.Done():
		check(f.ctx.Err())
	case <-time.After(duration):
	}
}

func (f *fleet) idle(p process) {
	f.count(&tally{})
	before := p.cpu()
	f.pause(time.Minute)
	var requests tally
	f.count(&requests)
	row("idle minute: requests", "%d status writes, %d watch renewals, %d others", requests.statuses, requests.watches, requests.all-requests.statuses-requests.watches)
	row("idle minute: CPU", "%.2f%% of a core", 100*(p.cpu()-before).Seconds()/time.Minute.Seconds())
}

// timeToRepair runs from the start of a hand edit to a ConfigMap until a watch sees it undone.
func (f *fleet) timeToRepair(cluster string) time.Duration {
	client, name := f.Clientset.CoreV1().ConfigMaps(namespace), cluster+"-config"
	version := must(client.Get(f.ctx, name, metav1.GetOptions{})).ResourceVersion
	watcher := must(client.Watch(f.ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0", TimeoutSeconds: new(int64(300))}))
	defer watcher.Stop()
	started := time.Now()
	must(client.Patch(f.ctx, name, types.MergePatchType, []byte(`{"data": {"alpha": "edited"}}`), metav1.PatchOptions{}))
	for event := range watcher.ResultChan() {
		if now, ok := event.Object.(*corev1.ConfigMap); ok && now.ResourceVersion != version && now.Data["alpha"] != "edited" {
			return time.Since(started)
		}
	}
	panic(failure{errors.New(name + " was not repaired")})
}

type restart struct {
	served, swept, cpu time.Duration
	peak               float64
	writes             int
}

// restart runs a new operator over the converged fleet, and creates one more cluster as it starts.
func (f *fleet) restart(environment []string, newcomer string) (r restart) {
	f.count(&tally{})
	started := time.Now()
	p := f.startOperator(environment)
	defer p.stop()
	r.served = f.timeToServe(newcomer)
	f.awaitReconciles(p, f.size)
	r.swept, r.cpu, r.peak = time.Since(started), p.cpu(), p.peakMiB()
	var requests tally
	f.count(&requests)
	r.writes = requests.writes + requests.statuses + requests.events
	return r
}

func (r restart) report() {
	row("restart: a cluster created meanwhile is served in", "%d ms", r.served.Milliseconds())
	row(fmt.Sprintf("restart: writes, with the %d for that cluster", ourChildren()+2), "%d", r.writes)
	row("restart: until the first sweep ends", "%.1f s", r.swept.Seconds())
	row("restart: peak memory", "%.0f MiB", r.peak)
}

func (f *fleet) createConfigMaps(count, size int) {
	data := map[string]string{"blob": strings.Repeat("x", size)}
	annotations := map[string]string{corev1.LastAppliedConfigAnnotation: data["blob"]}
	f.inParallel(count, func(i int) error {
		// Named like a child, and with its size in the metadata too, which is the worst case for the cache.
		unrelated := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("unrelated-%d-config", i), Annotations: annotations}, Data: data}
		_, err := f.Clientset.CoreV1().ConfigMaps(namespace).Create(f.ctx, unrelated, metav1.CreateOptions{})
		return err
	})
}

func (f *fleet) createPods(count int) {
	must(f.Kubectl("", "-n", namespace, "create", "serviceaccount", "default"))
	client := f.Clientset.CoreV1().Pods(namespace)
	f.inParallel(count, func(i int) error {
		servers := childrenOf(clusterName(i % f.size))[1]
		pod, template := &corev1.Pod{}, servers.Object["spec"].(map[string]any)["template"].(map[string]any)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(template, pod); err != nil {
			return err
		}
		pod.Name = fmt.Sprint("pod-", i)
		pod, err := client.Create(f.ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		pod.Status.Phase = corev1.PodRunning
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "sketchlog", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		_, err = client.UpdateStatus(f.ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

func (b *bench) largeSpecs() {
	const clusters = 200
	heading("%d clusters, each with a podTemplate of 100 KB", clusters)
	b.withFleet(clusters, func(f *fleet) {
		f.inParallel(clusters, func(i int) error {
			variables := make([]string, 100)
			for n := range variables {
				variables[n] = fmt.Sprintf(`{"name": "V%d_%d", "value": "%01000d"}`, i, n, n)
			}
			patch := `{"spec": {"podTemplate": {"spec": {"containers": [{"name": "sketchlog", "env": [` + strings.Join(variables, ",") + `]}]}}}}`
			_, err := f.Dynamic.Resource(testbed.Clusters).Namespace(namespace).Patch(f.ctx, clusterName(i), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			return err
		})
		cold := f.coldStart(func() process { return f.startOperator(shippedEnvironment()) })
		defer cold.stop()
		row("peak memory, with the shipped GOMEMLIMIT", "%.0f MiB", cold.peakMiB())
		cold.stop()
		row("the same at a restart", "%.0f MiB", f.restart(shippedEnvironment(), "new").peak)
	})
}
