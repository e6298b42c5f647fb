package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// Client sends every write but a lease's through the dynamic client. Its methods have a timeout, and return an *Error.
type Client struct {
	Dynamic dynamic.Interface
	Leases  coordinationv1.LeasesGetter

	// Namespace is the pod's own, or that of the kubeconfig's context.
	Namespace                    string
	RequestTimeout, WatchTimeout time.Duration

	readers readers
	http    *http.Client
}

// Connect sends no request. wrap may be nil.
func Connect(target Target, requestTimeout, watchTimeout time.Duration, wrap transport.WrapperFunc) (*Client, error) {
	config, namespace, err := target.Resolve()
	if err != nil {
		return nil, err
	}
	config.UserAgent = FieldManager
	config.QPS = -1 // the number of workers bounds our load, and the server has its own fairness
	config.WarningHandlerWithContext = warningLogger{}
	config.Wrap(wrap)

	c := &Client{Namespace: namespace, RequestTimeout: requestTimeout, WatchTimeout: watchTimeout}
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	var errs [5]error
	c.Dynamic, errs[0] = dynamic.NewForConfigAndClient(config, c.http)
	c.readers.metadata, errs[1] = metadata.NewForConfigAndClient(config, c.http)
	c.readers.apps, errs[2] = appsv1.NewForConfigAndClient(config, c.http)
	c.readers.core, errs[3] = corev1.NewForConfigAndClient(config, c.http)
	c.Leases, errs[4] = coordinationv1.NewForConfigAndClient(config, c.http)
	return c, errors.Join(errs[:]...)
}

// CloseIdle drops the connections that are not in use. The client stays usable.
func (c *Client) CloseIdle() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

type warningLogger struct{}

func (warningLogger) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if log := logr.FromContextAsSlogLogger(ctx); log != nil {
		log.Warn("the API server warns", "warning", text)
	}
}

type object = unstructured.Unstructured

func request[T any](ctx context.Context, c *Client, ref Ref, do func(context.Context, dynamic.ResourceInterface) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
	defer cancel()
	result, err := do(ctx, c.Dynamic.Resource(ref.Resource).Namespace(ref.Namespace))
	return result, Wrap(err)
}

// writeRequest is request for a write. Admission webhooks may hold one for 30 s, which the default
// RequestTimeout of 10 s would cut short every time.
func writeRequest[T any](ctx context.Context, c *Client, ref Ref, do func(context.Context, dynamic.ResourceInterface) (T, error)) (T, error) {
	started := time.Now()
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout*7/2)
	defer cancel()
	result, err := do(ctx, c.Dynamic.Resource(ref.Resource).Namespace(ref.Namespace))
	took := time.Since(started)
	if log := logr.FromContextAsSlogLogger(ctx); took > c.RequestTimeout && err == nil && log != nil {
		log.Warn("a write was slow; an admission webhook may be hanging", "resource", ref.Resource.Resource, "name", ref.Name, "took", took.Round(time.Second))
	} else if took > c.RequestTimeout && err != nil {
		err = fmt.Errorf("%w; an admission webhook may be hanging", err)
	}
	return result, Wrap(err)
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, ref Ref) (*object, error) {
	return request(ctx, c, ref, func(ctx context.Context, r dynamic.ResourceInterface) (*object, error) {
		return r.Get(ctx, ref.Name, metav1.GetOptions{}, ref.Subresource...)
	})
}

// Find is Get, with nil for an object that does not exist.
func (c *Client) Find(ctx context.Context, id ID) (*object, error) {
	found, err := c.Get(ctx, id.Ref())
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

// List reads one page of a collection.
func (c *Client) List(ctx context.Context, ref Ref, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return request(ctx, c, ref, func(ctx context.Context, r dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
		return r.List(ctx, options)
	})
}

// TryReplace asks what replacing the whole object would give, and writes nothing.
func (c *Client) TryReplace(ctx context.Context, ref Ref, whole *object) (*object, error) {
	return writeRequest(ctx, c, ref, func(ctx context.Context, r dynamic.ResourceInterface) (*object, error) {
		return r.Update(ctx, whole, metav1.UpdateOptions{FieldManager: FieldManager, DryRun: dryRunOption(true)})
	})
}

// Create adds an object to a collection.
func (c *Client) Create(ctx context.Context, ref Ref, fresh *object, dryRun bool) (*object, error) {
	return writeRequest(ctx, c, ref, func(ctx context.Context, r dynamic.ResourceInterface) (*object, error) {
		return r.Create(ctx, fresh, metav1.CreateOptions{FieldManager: FieldManager, DryRun: dryRunOption(dryRun)})
	})
}

// Merge sends patch as a JSON merge patch.
func (c *Client) Merge(ctx context.Context, ref Ref, patch any, dryRun bool) (*object, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return writeRequest(ctx, c, ref, func(ctx context.Context, r dynamic.ResourceInterface) (*object, error) {
		return r.Patch(ctx, ref.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: FieldManager, DryRun: dryRunOption(dryRun)}, ref.Subresource...)
	})
}

// Delete succeeds if the object is already gone.
func (c *Client) Delete(ctx context.Context, ref Ref, options metav1.DeleteOptions) error {
	_, err := writeRequest(ctx, c, ref, func(ctx context.Context, r dynamic.ResourceInterface) (any, error) {
		return nil, r.Delete(ctx, ref.Name, options, ref.Subresource...)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// WatchLimits asks the server to end a watch after WatchTimeout, and returns a context that ends
// it soon after if the server has gone silent.
func (c *Client) WatchLimits(ctx context.Context, options *metav1.ListOptions) (context.Context, context.CancelFunc) {
	options.TimeoutSeconds = new(max(1, int64(c.WatchTimeout.Seconds())))
	return context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+c.RequestTimeout)
}

func dryRunOption(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}
