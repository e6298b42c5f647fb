// Package render turns a SketchLogCluster into its Kubernetes objects. It is pure: the same
// cluster gives the same objects, with no network, clock, environment or randomness.
package render

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// Result is what a cluster renders to.
type Result struct {
	// Objects are in the order of [Children]: the ConfigMap, the workload, the Service, and then any others.
	Objects []*unstructured.Unstructured
	// Warnings name settings that are allowed but unlikely to do what the user wants.
	Warnings []string
	// Servers is how the servers run, once podTemplate and patches have been applied.
	Servers Servers
}

// Render validates a cluster, fills in its defaults and returns its objects. A cluster that names
// no namespace is in "default".
func Render(cluster *crds.SketchLogCluster) (Result, error) { return During(cluster, crds.Move{}) }

// During is [Render] for a cluster at one step of a move to another number of shards.
func During(cluster *crds.SketchLogCluster, move crds.Move) (Result, error) {
	cluster, err := cluster.Complete()
	if err != nil {
		return Result{}, err
	}
	spec, values := cluster.Spec, newValues(cluster, move)
	var all []rendered
	for _, child := range children {
		if child.wanted(spec) && (child.Role != RoleShard || child.shard < values.Counts.Servers) {
			one, err := child.render(*values)
			if err != nil {
				return Result{}, err
			}
			all = append(all, one)
		}
	}
	workload, culprit := serversWorkload(all), "spec.podTemplate"
	if len(spec.Patches) > 0 && storageFault(spec, workload) == "" {
		culprit = "spec.patches"
	}
	if err := applyPatches(cluster, all); err != nil {
		return Result{}, err
	}

	followServicePort(all)

	if hasMover(move) && spec.Sharding != nil {
		values.Mover = newMover(spec, move, workload.object)
		mover, err := childOf("mover.yaml").render(*values)
		if err != nil {
			return Result{}, err
		}
		all = append(all, mover)
	}

	result := Result{Servers: ServersOf(workload.object, spec.MaxStreams)}
	result.Servers.GraceSeconds = raiseGrace(spec, workload, result.Servers)
	result.Warnings = warnings(spec, result.Servers, all)
	// Without keepData or durable only warn, so that existing clusters are still reconciled.
	if fault := storageFault(spec, workload); fault != "" && (spec.KeepData || spec.Durable()) {
		return Result{}, errors.New(culprit + ": " + fault)
	} else if fault != "" {
		result.Warnings = append(result.Warnings, culprit+": "+fault)
	}
	for _, child := range all {
		addCommonMetadata(child, spec)
		result.Objects = append(result.Objects, child.object)
	}
	return result, nil
}

// rendered is a child with its object.
type rendered struct {
	Child
	object *unstructured.Unstructured
	// unpatched is the object as the template made it.
	unpatched *unstructured.Unstructured
}

func serversWorkload(all []rendered) rendered { return withRole(all, RoleServers) }

// withRole is for a role that every cluster has.
func withRole(all []rendered, role Role) rendered {
	return all[slices.IndexFunc(all, func(child rendered) bool { return child.Role == role })]
}

// Render returns this one child of a cluster, before spec.patches. The spec need not ask for the
// child, unless the child has a field of its own there.
func (c Child) Render(cluster *crds.SketchLogCluster) (*unstructured.Unstructured, error) {
	cluster, err := cluster.Complete()
	if err != nil {
		return nil, err
	}
	values := newValues(cluster, crds.Move{})
	values.Mover = &mover{Image: cluster.Spec.Image, PullPolicy: values.PullPolicy}
	one, err := c.render(*values)
	if err == nil {
		addCommonMetadata(one, cluster.Spec)
	}
	return one.object, err
}

func (c Child) render(v values) (rendered, error) {
	v.Kind, v.Name, v.ShardPod = c.Kind, c.Name(v.Cluster), v.podName(int(c.shard))
	var text bytes.Buffer
	if err := parsed().ExecuteTemplate(&text, c.template, &v); err != nil {
		return rendered{}, err
	}
	object, err := parseObject(text.Bytes())
	if err != nil {
		return rendered{}, fmt.Errorf("template %s: %w", c.template, err)
	}
	one := rendered{Child: c, object: object, unpatched: object}
	if len(v.Spec.Patches) > 0 || c.RunsServers && len(v.Spec.PodTemplate) > 0 {
		one.unpatched = object.DeepCopy()
	}
	if c.RunsServers {
		if err := podpatch.Apply(object, one.unpatched, v.Spec.PodTemplate); err != nil {
			return rendered{}, fmt.Errorf("spec.podTemplate: %w", err)
		}
	}
	return one, nil
}
