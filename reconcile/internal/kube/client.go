package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

// Client sends every write but a Lease's through the dynamic client. Its methods have a timeout, and return an *Error.
type Client struct {
	Leases coordinationv1.LeasesGetter
	// Namespace is the pod's own, or that of the kubeconfig's context.
	Namespace                    string
	RequestTimeout, WatchTimeout time.Duration

	http    *http.Client
	dynamic dynamic.Interface
	terse   dynamic.Interface // its answers have only the metadata
	// These only list and watch. They speak protobuf, which costs far less to read than JSON.
	metadata metadata.Interface
	apps     appsv1.AppsV1Interface
	core     corev1.CoreV1Interface
}

// CloseIdle drops the connections that are not in use. The client stays usable.
func (c *Client) CloseIdle() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

type object = unstructured.Unstructured

func (c *Client) resource(ref Ref) dynamic.ResourceInterface {
	return c.dynamic.Resource(ref.Resource).Namespace(ref.Namespace)
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, ref Ref) (*object, error) {
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
	defer cancel()
	found, err := c.resource(ref).Get(ctx, ref.Name, metav1.GetOptions{}, ref.Subresource...)
	return found, Wrap(err)
}

// List reads a collection whole.
func (c *Client) List(ctx context.Context, ref Ref, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
	defer cancel()
	found, err := c.resource(ref).List(ctx, options)
	return found, Wrap(err)
}

// Apply is a forced server-side apply.
func (c *Client) Apply(ctx context.Context, ref Ref, desired *object, dryRun bool) (*object, error) {
	return c.apply(ctx, c.dynamic, ref, desired, dryRun)
}

// ApplyTersely returns only the kind and the metadata.
func (c *Client) ApplyTersely(ctx context.Context, ref Ref, desired *object) (*object, error) {
	applied, err := c.apply(ctx, c.terse, ref, desired, false)
	if err == nil {
		applied.SetGroupVersionKind(desired.GroupVersionKind())
	}
	return applied, err
}

func (c *Client) apply(ctx context.Context, client dynamic.Interface, ref Ref, desired *object, dryRun bool) (*object, error) {
	data, err := json.Marshal(desired.Object)
	if err != nil {
		return nil, err
	}
	data = escapeForYAML(data)
	// An apply refuses unknown fields regardless. Validation would only parse the body a second time.
	options := metav1.PatchOptions{FieldManager: FieldManager, Force: new(true), DryRun: DryRun(dryRun), FieldValidation: "Ignore"}
	return c.write(ctx, ref, func(ctx context.Context) (*object, error) {
		return client.Resource(ref.Resource).Namespace(ref.Namespace).Patch(ctx, ref.Name, types.ApplyPatchType, data, options, ref.Subresource...)
	})
}

// escapeForYAML is needed because the server reads an apply as YAML, which alters some characters that JSON leaves bare.
func escapeForYAML(data []byte) []byte {
	isAltered := func(r rune) bool { return r >= 0x7f && r <= 0xffff }
	if !bytes.ContainsFunc(data, isAltered) {
		return data
	}
	escaped := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if isAltered(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// TryReplace asks what replacing the whole object would give, and writes nothing.
func (c *Client) TryReplace(ctx context.Context, ref Ref, whole *object) (*object, error) {
	return c.write(ctx, ref, func(ctx context.Context) (*object, error) {
		return c.resource(ref).Update(ctx, whole, metav1.UpdateOptions{FieldManager: FieldManager, DryRun: DryRun(true)})
	})
}

// Create adds an object to a collection.
func (c *Client) Create(ctx context.Context, ref Ref, fresh *object) (*object, error) {
	return c.write(ctx, ref, func(ctx context.Context) (*object, error) {
		return c.resource(ref).Create(ctx, fresh, metav1.CreateOptions{FieldManager: FieldManager})
	})
}

// TryCreate asks whether an object could be added, and writes nothing.
func (c *Client) TryCreate(ctx context.Context, ref Ref, fresh *object) (*object, error) {
	return c.write(ctx, ref, func(ctx context.Context) (*object, error) {
		return c.resource(ref).Create(ctx, fresh, metav1.CreateOptions{FieldManager: FieldManager, DryRun: DryRun(true)})
	})
}

// Merge sends a JSON merge patch.
func (c *Client) Merge(ctx context.Context, ref Ref, patch map[string]any) (*object, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: FieldManager}
	return c.write(ctx, ref, func(ctx context.Context) (*object, error) {
		return c.resource(ref).Patch(ctx, ref.Name, types.MergePatchType, data, options, ref.Subresource...)
	})
}

// Delete succeeds if the object is already gone.
func (c *Client) Delete(ctx context.Context, ref Ref, options metav1.DeleteOptions) error {
	_, err := c.write(ctx, ref, func(ctx context.Context) (*object, error) {
		return nil, c.resource(ref).Delete(ctx, ref.Name, options, ref.Subresource...)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// write allows more time than a read gets, because admission webhooks may hold a write for 30 s.
func (c *Client) write(ctx context.Context, ref Ref, send func(context.Context) (*object, error)) (*object, error) {
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout*7/2)
	defer cancel()
	started := time.Now()
	result, err := send(ctx)
	took := time.Since(started)
	const hint = "an admission webhook may be hanging"
	if took > c.RequestTimeout && err != nil {
		err = fmt.Errorf("%w; %s", err, hint)
	} else if took > c.RequestTimeout {
		Logger(ctx).Warn("a write was slow; "+hint, "resource", ref.Resource.Resource, "name", ref.Name, "took", took.Round(time.Second))
	}
	return result, Wrap(err)
}

// DryRun returns the value of that option of a write.
func DryRun(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// Each visits the objects of a kind a page at a time, and returns the version of the list. Clusters come unstructured,
// and the kinds whose status matters as their Go type. Of any other kind only the metadata comes.
func (c *Client) Each(ctx context.Context, of ID, options metav1.ListOptions, visit func(metav1.Object)) (string, error) {
	options.Limit = 100
	if of.Kind == ConfigMap {
		options.Limit = 15 // kubectl apply copies a large one's data into its metadata
	}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
		page, err := c.collection(of).ListWithContext(pageCtx, options)
		cancel()
		if err != nil {
			return "", Wrap(err)
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			visit(item.(metav1.Object))
			return nil
		})
		list := page.(metav1.ListInterface)
		options.Continue = list.GetContinue()
		if err != nil || options.Continue == "" {
			return list.GetResourceVersion(), err
		}
	}
}

// WatchKind gives objects as [Client.Each] does.
func (c *Client) WatchKind(ctx context.Context, of ID, options metav1.ListOptions) (watch.Interface, error) {
	return c.limited(ctx, options, c.collection(of).WatchWithContext)
}

// Watch gives unstructured objects.
func (c *Client) Watch(ctx context.Context, ref Ref, options metav1.ListOptions) (watch.Interface, error) {
	return c.limited(ctx, options, c.resource(ref).Watch)
}

// WatchLength is the time after which the server ends a watch.
func (c *Client) WatchLength() time.Duration {
	return max(c.WatchTimeout.Truncate(time.Second), time.Second)
}

// limited also ends a watch whose server has gone silent.
func (c *Client) limited(ctx context.Context, options metav1.ListOptions, start cache.WatchFuncWithContext) (watch.Interface, error) {
	options.TimeoutSeconds = new(int64(c.WatchLength().Seconds()))
	ctx, cancel := context.WithTimeout(ctx, c.WatchLength()+c.RequestTimeout)
	started, err := start(ctx, options)
	if err != nil {
		cancel()
		return nil, Wrap(err)
	}
	return Stopping{started, cancel}, nil
}

// Stopping is a watch that calls a function once it is stopped.
type Stopping struct {
	watch.Interface
	Then func()
}

// Stop ends the watch.
func (w Stopping) Stop() {
	w.Interface.Stop()
	w.Then()
}

func (c *Client) collection(of ID) *cache.ListWatch {
	switch of.Kind {
	case Cluster:
		return listWatch(c.resource(of.Ref()))
	case Deployment:
		return listWatch(c.apps.Deployments(of.Namespace))
	case Service:
		return listWatch(c.core.Services(of.Namespace))
	case Pod:
		return listWatch(c.core.Pods(of.Namespace))
	case Claim:
		return listWatch(c.core.PersistentVolumeClaims(of.Namespace))
	case Event:
		return listWatch(c.core.Events(of.Namespace))
	}
	return listWatch(c.metadata.Resource(resources[of.Kind]).Namespace(of.Namespace))
}

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func listWatch[List runtime.Object](client listWatcher[List]) *cache.ListWatch {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	return &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: client.Watch}
}
