package crds

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sketchlog.io/operator/crds/internal/schema"
)

const (
	grpcPort  = 7654
	storePort = 7655
)

// validator checks what a schema cannot express. A rule that crd.yaml also has, in CEL, uses the same message.
type validator struct{ schema.Problems }

func (v *validator) cluster(cluster *SketchLogCluster) {
	spec := cluster.Spec
	if spec.ContainerPort == grpcPort {
		v.Add("spec.containerPort", "%d is taken by the grpc port", grpcPort)
	}
	if spec.ContainerPort == storePort {
		v.Add("spec.containerPort", "%d is taken by the store", storePort)
	}
	if spec.Auth != nil {
		v.auth(spec.Auth)
	}
	if spec.Storage != nil {
		v.storage(spec.Storage)
	}
	v.backup(spec)
	if cluster.Namespace != "" {
		v.addAll("metadata.namespace", validation.IsDNS1123Label(cluster.Namespace))
	}
	v.labels("metadata.labels", cluster.Labels)
	v.annotations("metadata.annotations", cluster.Annotations)
	v.labels("spec.service.labels", spec.Service.Labels)
	v.annotations("spec.service.annotations", spec.Service.Annotations)
	v.labels("spec.commonLabels", spec.CommonLabels)
	v.annotations("spec.commonAnnotations", spec.CommonAnnotations)
	v.patchMetadata("spec.podTemplate", spec.PodTemplate)
	for i, patch := range spec.Patches {
		v.patchMetadata(schema.ItemPath("spec.patches", i)+".patch", patch.Patch)
	}
	v.resources("spec.resources", spec.Resources)
	v.optionalChildren(spec)
}

// patchMetadata checks the labels and annotations that a patch sets, without its nulls and directives.
func (v *validator) patchMetadata(path string, patch map[string]any) {
	metadata, _ := patch["metadata"].(map[string]any)
	texts := func(field string) map[string]string {
		given, _ := metadata[field].(map[string]any)
		set := map[string]string{}
		for key, value := range given {
			text, isText := value.(string)
			if isText && key != "$patch" {
				set[key] = text
			}
		}
		return set
	}
	v.labels(path+".metadata.labels", texts("labels"))
	v.annotations(path+".metadata.annotations", texts("annotations"))
}

// faultBelow reports a known fault within a field. The schema check has dropped what was wrong,
// which must not be reported again as missing.
func (v *validator) faultBelow(path string) bool {
	return slices.ContainsFunc(v.Problems, func(p schema.Problem) bool { return strings.HasPrefix(p.Path, path+".") })
}

func (v *validator) auth(auth *Auth) {
	if auth.Anonymous && auth.TokenSecretRef != nil {
		v.Add("spec.auth.anonymous", "cannot be combined with tokenSecretRef")
	}
	if auth.NamespaceTokensSecretRef != nil && auth.TokenSecretRef == nil && !v.faultBelow("spec.auth") {
		v.Add("spec.auth.namespaceTokensSecretRef", "needs tokenSecretRef")
	}
}

func (v *validator) storage(storage *Storage) {
	hasVolume := storage.Volume != nil
	hasDatabase := storage.Database != nil
	if hasVolume && hasDatabase || storage.Ephemeral && (hasVolume || hasDatabase) {
		v.Add("spec.storage", "set at most one of volume, database and ephemeral")
	}
	if hasVolume && storage.Volume.Size != nil && storage.Volume.Size.IsZero() {
		v.Add("spec.storage.volume.size", "must be more than 0")
	}
	v.resources("spec.storage.resources", storage.Resources)
}

func (v *validator) backup(spec Spec) {
	if spec.Backup != nil {
		v.resources("spec.backup.resources", spec.Backup.Resources)
		switch spec.StorageKind() {
		case StorageEphemeral:
			v.Add("spec.backup", "copies the store's volume, so it cannot be combined with storage.ephemeral")
		case StorageDatabase:
			v.Add("spec.backup", "cannot be combined with storage.database; use the database's own backups")
		}
	}
	if spec.RestoreFrom == nil {
		return
	}
	if spec.Backup == nil {
		v.Add("spec.restoreFrom", "needs backup, whose bucket and credentials it uses")
	}
	_, err := time.Parse(time.RFC3339, spec.RestoreFrom.Time)
	if err != nil && spec.RestoreFrom.Time != "" {
		v.Add("spec.restoreFrom.time", "%v", err)
	}
}

// optionalChildren checks what Kubernetes would refuse in the objects that these fields become.
func (v *validator) optionalChildren(spec Spec) {
	budget := spec.DisruptionBudget
	if budget != nil && budget.MaxUnavailable != nil && budget.MinAvailable != nil {
		v.Add("spec.disruptionBudget", "set only one of maxUnavailable and minAvailable")
	}
	if spec.Ingress != nil {
		v.host("spec.ingress.host", spec.Ingress.Host)
		v.annotations("spec.ingress.annotations", spec.Ingress.Annotations)
	}
	if spec.HTTPRoute != nil {
		for i, host := range spec.HTTPRoute.Hostnames {
			v.host(schema.ItemPath("spec.httpRoute.hostnames", i), host)
		}
	}
	if spec.NetworkPolicy != nil {
		for i, peer := range spec.NetworkPolicy.From {
			v.peer(schema.ItemPath("spec.networkPolicy.from", i), peer)
		}
	}
	if spec.Monitoring != nil {
		v.labels("spec.monitoring.labels", spec.Monitoring.Labels)
	}
}

func (v *validator) host(path, host string) {
	_, err := netip.ParseAddr(host)
	if err == nil {
		v.Add(path, "must be a DNS name, not an IP address")
	}
}

func (v *validator) peer(path string, peer networkingv1.NetworkPolicyPeer) {
	selects := peer.PodSelector != nil || peer.NamespaceSelector != nil
	if selects == (peer.IPBlock != nil) && !v.faultBelow(path) {
		v.Add(path, "set either ipBlock, or podSelector, namespaceSelector or both")
	}
	v.selector(path+".podSelector", peer.PodSelector)
	v.selector(path+".namespaceSelector", peer.NamespaceSelector)
	if peer.IPBlock == nil || v.faultBelow(path+".ipBlock") {
		return
	}
	whole, err := netip.ParsePrefix(peer.IPBlock.CIDR)
	if err != nil {
		v.Add(path+".ipBlock.cidr", "must be a range such as 10.0.0.0/8, not %s", schema.Describe(peer.IPBlock.CIDR))
		return
	}
	for i, text := range peer.IPBlock.Except {
		part, err := netip.ParsePrefix(text)
		if err != nil || !whole.Contains(part.Addr()) || part.Bits() <= whole.Bits() {
			v.Add(schema.ItemPath(path+".ipBlock.except", i), "must be a smaller range within %s, not %s", whole, schema.Describe(text))
		}
	}
}

func (v *validator) selector(path string, selector *metav1.LabelSelector) {
	_, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil && !v.faultBelow(path) {
		v.Add(path, "%v", err)
	}
}

func (v *validator) labels(path string, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := schema.ChildPath(path, key)
		v.addAll(at, validation.IsQualifiedName(key))
		v.addAll(at, validation.IsValidLabelValue(labels[key]))
	}
}

func (v *validator) annotations(path string, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		v.addAll(schema.ChildPath(path, key), validation.IsQualifiedName(strings.ToLower(key)))
	}
	if err := apivalidation.ValidateAnnotationsSize(annotations); err != nil {
		v.Add(path, "%v", err)
	}
}

func (v *validator) resources(path string, resources Resources) {
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		at := schema.ChildPath(path+".requests", string(name))
		v.resourceName(at, name)
		if err := resources.CheckRequest(name); err != nil {
			v.Add(at, "%v", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(resources.Limits)) {
		v.resourceName(schema.ChildPath(path+".limits", string(name)), name)
	}
}

// CheckRequest returns an error if the request for a resource is above its limit.
func (r Resources) CheckRequest(name corev1.ResourceName) error {
	request := r.Requests[name]
	limit, limited := r.Limits[name]
	if limited && request.Cmp(limit) > 0 {
		return fmt.Errorf("the request of %s is above the limit of %s", &request, &limit)
	}
	return nil
}

func (v *validator) resourceName(path string, name corev1.ResourceName) {
	standard := []string{"cpu", "memory", "ephemeral-storage"}
	text := string(name)
	switch {
	case strings.Contains(text, "/"), strings.HasPrefix(text, corev1.ResourceHugePagesPrefix):
		v.addAll(path, validation.IsQualifiedName(text))
	case !slices.Contains(standard, text):
		v.Add(path, "unknown resource%s", schema.Suggest(text, standard))
	}
}

func (v *validator) addAll(path string, causes []string) {
	for _, cause := range causes {
		v.Add(path, "%s", cause)
	}
}
