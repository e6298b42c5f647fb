// Package render turns a SketchLogCluster into its Kubernetes objects. It is pure: the same
// cluster gives the same objects, with no network, clock, environment or randomness.
package render

import (
	"bytes"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render/internal/podpatch"
)

// Result is what a cluster renders to.
type Result struct {
	// Objects are in the order of [Children], with the claim, if there is one, before the store.
	Objects []*unstructured.Unstructured
	// Warnings name settings that are allowed but unlikely to do what the user wants.
	Warnings []string
	// Token is the one that the servers require, or nil. A published cluster has one without spec.auth.
	Token *crds.SecretRef
	// CopyURL is where the store keeps its copy, or empty.
	CopyURL string
	// RestoreSource names the copy that spec.restoreFrom asks for, and after a space its time. It is empty without that field.
	RestoreSource string
}

// Situation is all that the objects of a stored cluster depend on beside its spec. None of it restarts a pod.
type Situation struct {
	ClusterUID types.UID
	// ExpectsData is set once the storage has had streams, unless the spec gives them up.
	ExpectsData bool
	// ServesOnlyReads is set while every server is unready for a fault that still lets it answer reads.
	ServesOnlyReads bool
	// Inventory has the optional kinds of which the cluster may have a child.
	Inventory []string
	// ClaimAwaitsRestore is set while the claim is empty, and the bucket has the only copy of the streams.
	ClaimAwaitsRestore bool
	// ClaimsOwnAnnotations are the keys that others have set on the claim. Their values are left alone.
	ClaimsOwnAnnotations []string
}

// Render validates a cluster, fills in its defaults and returns its objects, as they are before the
// cluster is stored. One that names no namespace is in "default".
func Render(cluster *crds.SketchLogCluster) (Result, error) {
	cluster, err := cluster.Complete()
	if err != nil {
		return Result{}, err
	}
	return Situation{}.Render(cluster)
}

// Render takes a cluster that is valid and has its defaults. The operator applies what it returns, with an owner and a hash.
func (s Situation) Render(cluster *crds.SketchLogCluster) (Result, error) {
	spec := cluster.Spec
	v := newValues(cluster, s)
	all, err := renderPatched(v)
	// A patch can publish a cluster, so only the patched objects say whether it needs a token.
	if err == nil && v.Token == nil && !spec.IsAnonymous() && isPublished(all) {
		v.Token = defaultToken(cluster.Name)
		all, err = renderPatched(v)
	}
	if err != nil {
		return Result{}, err
	}

	result := Result{Warnings: warnings(spec, all), Token: v.Token}
	if v.Backup != nil {
		result.CopyURL = v.Backup.URL
		result.RestoreSource = v.Backup.RestoreURL
	}
	if spec.RestoreFrom != nil && spec.RestoreFrom.Time != "" {
		result.RestoreSource += " " + spec.RestoreFrom.Time
	}
	for _, child := range all {
		addMetadata(child, spec, s)
		result.Objects = append(result.Objects, child.object)
	}
	return result, nil
}

// renderPatched fills in the templates, and merges spec.podTemplate and spec.patches into them.
func renderPatched(v *values) ([]rendered, error) {
	var all []rendered
	for _, child := range table {
		if !child.wanted(v.Spec) {
			continue
		}
		one, err := child.render(*v)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	if err := applyPodTemplate(v.Spec.PodTemplate, all); err != nil {
		return nil, fmt.Errorf("spec.podTemplate: %w", err)
	}
	if err := applyPatches(v.Spec.Patches, all); err != nil {
		return nil, err
	}
	followServicePort(all)
	if v.Backup != nil {
		podpatch.ShareBucketAccess(withRole(all, RoleStore).object.Object)
	}
	return all, nil
}

func (c Child) render(v values) (rendered, error) {
	v.Name = c.Name(v.Cluster)
	var text bytes.Buffer
	if err := parsed().ExecuteTemplate(&text, c.template, &v); err != nil {
		return rendered{}, err
	}
	object, err := parseObject(text.Bytes())
	if err != nil {
		return rendered{}, fmt.Errorf("template %s: %w", c.template, err)
	}
	if c.Role == RoleScripts {
		object.Object["binaryData"].(fields)[launcherFile] = launcher().base64
	}
	one := rendered{Child: c, object: object, unpatched: object}
	if len(v.Spec.Patches) > 0 || c.IsWorkload() && len(v.Spec.PodTemplate) > 0 {
		one.unpatched = object.DeepCopy()
	}
	return one, nil
}
