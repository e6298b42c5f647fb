package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/crds/reason"
	"sketchlog.io/operator/reconcile/diff"
	"sketchlog.io/operator/reconcile/internal/fields"
	"sketchlog.io/operator/reconcile/internal/kube"
	"sketchlog.io/operator/reconcile/internal/observe"
	"sketchlog.io/operator/reconcile/internal/preview"
	"sketchlog.io/operator/reconcile/internal/syncer"
)

// What [Operator.Diff] returns. Package diff has their fields.
type (
	Diff       = diff.Cluster
	ObjectDiff = diff.Object
	Change     = diff.Change
)

// RunOnce reconciles every cluster once, and does not wait for rollouts. Its error joins those of
// the clusters that end in phase Error, or that wait for a deletion. A missing CRD is only a warning.
func (o *Operator) RunOnce(ctx context.Context) error {
	defer o.client.CloseIdle()
	clusters, err := o.syncer.Reader.Clusters(ctx, o.config.namespaces(), o.config.Selector)
	if apierrors.IsNotFound(err) {
		o.config.Logger.Warn("the SketchLogCluster CRD is not installed; nothing to do")
		return nil
	}
	if err != nil {
		return err
	}

	var workers errgroup.Group
	workers.SetLimit(o.config.Workers)
	texts := make([]string, len(clusters))
	errs := make([]error, len(clusters))
	for i, cluster := range clusters {
		workers.Go(func() error {
			texts[i], errs[i] = o.once(ctx, &o.syncer, cluster)
			return ctx.Err()
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	return errors.Join(append(errs, o.print(strings.Join(texts, "")))...)
}

// Reconcile makes the children of one cluster match the given spec, and returns an error if it
// ends in phase Error. If a cluster of this name is stored, it owns the children and gets the
// status; otherwise they have no owner. The stored spec is never changed.
func (o *Operator) Reconcile(ctx context.Context, cluster *crds.SketchLogCluster) error {
	defer o.client.CloseIdle()
	s, stored, _, err := o.withSpec(ctx, cluster)
	if err != nil {
		return err
	}
	text, err := o.once(ctx, s, stored)
	return errors.Join(err, o.print(text))
}

// once reconciles a cluster or, in a dry run, returns the text of its preview.
func (o *Operator) once(ctx context.Context, s *syncer.Syncer, cluster *observe.Cluster) (text string, err error) {
	if cluster.Deleting {
		return "", nil
	}
	if o.config.DryRun {
		described, err := s.Preview(ctx, cluster)
		if err != nil {
			return "", cluster.ID().Wrap(err)
		}
		if described.Phase == crds.PhaseError {
			err = errors.New(described.Message)
		}
		return described.String(), cluster.ID().Wrap(err)
	}
	state, err := s.Sync(ctx, cluster, &syncer.History{})
	if state.Reason == reason.WaitingForDeletion { // nobody else will create what is missing
		err = errors.New(state.Message + "; run again to finish")
	} else if err == nil && state.Phase == crds.PhaseError {
		err = errors.New(state.Message)
	}
	return "", cluster.ID().Wrap(err)
}

// Diff says what storing the cluster would lead to, and writes nothing. As under kubectl
// apply, leaving out replicas keeps the current number, unless an earlier apply had set it.
// It does not miss comingSecrets, which will be applied along with the cluster.
func (o *Operator) Diff(ctx context.Context, cluster *crds.SketchLogCluster, comingSecrets ...string) (Diff, error) {
	s, stored, object, err := o.withSpec(ctx, cluster)
	switch {
	case kube.IsMissingRight(err): // before the operator is installed, no role covers the resource
		o.config.Logger.Warn("cannot read the stored cluster; comparing with its children alone", "error", err)
	case err != nil:
		return Diff{}, err
	case stored.Deleting:
		return Diff{}, fmt.Errorf("%s is being deleted; ask again once it is gone", stored.ID())
	case cluster.Spec.Replicas == nil && object != nil && !fields.AppliesReplicas(object):
		replicas, isSet, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		if isSet {
			s.Spec.Replicas = new(int32(replicas))
		}
	}
	s.MayReadSecrets = true
	s.ComingSecrets = comingSecrets
	return s.Preview(ctx, stored)
}

// DiffPruned returns what deleting would do to each stored cluster that is not among keep, and
// writes nothing. It looks at those that match Config.Selector in a namespace, or with "" in all.
func (o *Operator) DiffPruned(ctx context.Context, namespace string, keep []*crds.SketchLogCluster) (diffs []Diff, err error) {
	stored, err := o.syncer.Reader.Clusters(ctx, []string{namespace}, o.config.Selector)
	if err != nil && !apierrors.IsNotFound(err) { // with no CRD there are none
		return nil, err
	}
	isKept := map[observe.Key]bool{}
	for _, cluster := range keep {
		isKept[o.keyOf(cluster)] = true
	}
	for _, cluster := range slices.DeleteFunc(stored, func(c *observe.Cluster) bool { return isKept[c.Key] || c.Deleting }) {
		snapshot, err := o.syncer.Reader.Snapshot(ctx, cluster, nil)
		if err != nil {
			return nil, err
		}
		diffs = append(diffs, preview.OfDeletion(snapshot))
	}
	return diffs, nil
}

// withSpec returns a syncer that uses the given spec, and the stored cluster of this name, also as
// an object. If there is none, the cluster has only a name, and the object is nil.
func (o *Operator) withSpec(ctx context.Context, given *crds.SketchLogCluster) (*syncer.Syncer, *observe.Cluster, *unstructured.Unstructured, error) {
	cluster := &observe.Cluster{Key: o.keyOf(given)}
	valid, err := given.Complete()
	if err != nil {
		return nil, nil, nil, cluster.ID().Wrap(err)
	}
	s := o.syncer
	s.Spec = &valid.Spec
	s.Selector = labels.Everything()
	object, err := o.client.Get(ctx, cluster.ID().Ref())
	switch {
	case apierrors.IsNotFound(err):
		return &s, cluster, nil, nil
	case err != nil:
		return &s, cluster, nil, cluster.ID().Wrap(err)
	}
	return &s, observe.NewCluster(object), object, nil
}

func (o *Operator) keyOf(cluster *crds.SketchLogCluster) observe.Key {
	first, _, _ := strings.Cut(o.config.Namespace, ",")
	return observe.Key{Namespace: cmp.Or(cluster.Namespace, first, o.client.Namespace), Name: cluster.Name}
}
